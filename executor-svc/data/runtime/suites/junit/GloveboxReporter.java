import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.junit.platform.engine.TestExecutionResult;
import org.junit.platform.engine.support.descriptor.ClassSource;
import org.junit.platform.launcher.TestExecutionListener;
import org.junit.platform.launcher.TestIdentifier;
import org.junit.platform.launcher.TestPlan;

/** Reports each JUnit test on file descriptor 4. docs/languages.md describes the report. */
public final class GloveboxReporter implements TestExecutionListener {
    /** One more than the executor keeps, so that it can tell when a text was cut. */
    private static final int MAX_TEXT = (16 << 10) + 1;
    private static final Pattern JUNIT_FRAME = Pattern.compile(
        "\\s+at (org\\.junit\\.|java\\.base/(jdk\\.internal\\.reflect|java\\.lang\\.reflect"
        + "|java\\.util\\.(stream|ArrayList\\.forEach|Spliterator|Iterator\\.forEach))).*");

    private final OutputStream report;
    private final Map<TestIdentifier, Long> startTimes = new HashMap<>();
    private final Set<TestIdentifier> ended = new HashSet<>();
    private TestPlan plan;

    /** JUnit finds this class as a service, and makes it. */
    public GloveboxReporter() throws IOException {
        report = new FileOutputStream("/proc/self/fd/4");
    }

    @Override
    public synchronized void testPlanExecutionStarted(TestPlan started) {
        plan = started;
    }

    @Override
    public synchronized void executionStarted(TestIdentifier node) {
        startTimes.put(node, System.nanoTime());
        if (node.isTest() || isOutermostClass(node)) {
            send("start", identify(node));
        }
    }

    @Override
    public synchronized void executionSkipped(TestIdentifier node, String reason) {
        sendForAll(node, "skipped", reason == null ? "" : reason, "");
    }

    @Override
    public synchronized void executionFinished(TestIdentifier node, TestExecutionResult result) {
        String message = result.getThrowable().map(GloveboxReporter::brief).orElse("");
        switch (result.getStatus()) {
            case SUCCESSFUL -> {
                if (node.isTest()) {
                    sendResult(node, "passed", "", "");
                }
            }
            case ABORTED -> sendForAll(node, "skipped", message, "");
            case FAILED -> {
                String details = result.getThrowable().map(GloveboxReporter::trace).orElse("");
                sendForAll(node, node.isTest() ? "failed" : "error", message, details);
            }
        }
        ended.add(node);
        if (isOutermostClass(node)) {
            send("stop", identify(node));
        }
    }

    @Override
    public synchronized void testPlanExecutionFinished(TestPlan finished) {
        // JUnit only logs an exception from a listener, so a result could have been lost.
        if (plan.countTestIdentifiers(node -> node.isTest() && !ended.contains(node)) > 0) {
            send("incomplete", member("message", "JUnit gave no result for some tests"));
        }
        send("end", "");
    }

    /** Gives the result to the tests in {@code node} that have none, or else to the node itself. */
    private void sendForAll(TestIdentifier node, String status, String message, String details) {
        List<TestIdentifier> waiting = plan.getDescendants(node).stream()
            .filter(it -> !ended.contains(it) && plan.getChildren(it).isEmpty())
            .toList();
        for (TestIdentifier test : waiting.isEmpty() ? List.of(node) : waiting) {
            sendResult(test, status, message, details);
        }
    }

    private void sendResult(TestIdentifier node, String status, String message, String details) {
        long now = System.nanoTime();
        double seconds = (now - startTimes.getOrDefault(node, now)) / 1e9;
        send("result", identify(node) + member("status", status) + ",\"seconds\":" + seconds
            + member("message", message) + member("details", details));
        ended.add(node);
    }

    /** The roots of a plan are JUnit's engines, and their children are classes. */
    private boolean isOutermostClass(TestIdentifier node) {
        return plan.getParent(node).filter(plan.getRoots()::contains).isPresent();
    }

    private String identify(TestIdentifier node) {
        Deque<String> names = new ArrayDeque<>();
        while (!isOutermostClass(node) && plan.getParent(node).isPresent()) {
            names.addFirst(node.getDisplayName());
            node = plan.getParent(node).get();
        }
        String suite = node.getSource().orElse(null) instanceof ClassSource source
            ? source.getClassName()
            : node.getDisplayName();
        return member("suite", suite) + member("name", String.join(" > ", names));
    }

    private static String brief(Throwable error) {
        boolean explainsItself = error instanceof AssertionError && error.getMessage() != null;
        return (explainsItself ? error.getMessage() : String.valueOf(error.toString())).strip();
    }

    private static String trace(Throwable error) {
        StringWriter text = new StringWriter();
        error.printStackTrace(new PrintWriter(text));
        return text.toString().lines()
            .filter(line -> !JUNIT_FRAME.matcher(line).matches())
            .collect(Collectors.joining("\n"));
    }

    /** A member of a JSON object, with the comma that comes before it. */
    private static String member(String key, String text) {
        StringBuilder json = new StringBuilder(",\"" + key + "\":\"");
        text.chars().limit(MAX_TEXT).forEach(unit -> {
            if (unit < ' ' || unit == '"' || unit == '\\') {
                json.append(String.format("\\u%04x", unit));
            } else {
                json.append((char) unit);
            }
        });
        return json.append('"').toString();
    }

    private void send(String event, String members) {
        try {
            report.write(("{\"event\":\"" + event + "\"" + members + "}\n").getBytes(StandardCharsets.UTF_8));
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }
}
