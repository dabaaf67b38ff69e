import com.sun.source.tree.ClassTree;
import com.sun.source.tree.CompilationUnitTree;
import com.sun.source.tree.MethodTree;
import com.sun.source.tree.Tree;
import com.sun.source.util.JavacTask;
import com.sun.source.util.TaskEvent;
import com.sun.source.util.TaskListener;
import java.io.BufferedInputStream;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import javax.tools.FileObject;
import javax.tools.ForwardingJavaFileManager;
import javax.tools.ForwardingJavaFileObject;
import javax.tools.JavaCompiler;
import javax.tools.JavaFileManager;
import javax.tools.JavaFileObject;
import javax.tools.SimpleJavaFileObject;
import javax.tools.ToolProvider;

/**
 * Compiles Java sources whatever their files are called, and notes which class to run.
 *
 * <p>Usage: {@code Compile BUILD_DIR ENTRY SOURCE... -- JAVAC_OPTION...}, or {@code Compile
 * --standby} to load the compiler first and then wait for such a command line.
 */
public final class Compile implements TaskListener {
    private final String entry;
    /** Classes with a main method. Those of the entry file come first. */
    private final List<String> candidates = new ArrayList<>();

    private Compile(String entry) {
        this.entry = entry;
    }

    public static void main(String[] args) throws IOException {
        compile(List.of(args).equals(List.of("--standby")) ? standBy() : args);
    }

    /** Gives the arguments of the command line that the supervisor hands over. */
    private static String[] standBy() throws IOException {
        compileSample();
        try (OutputStream replies = new FileOutputStream("/dev/fd/4");
                InputStream requests = new BufferedInputStream(new FileInputStream("/dev/fd/3"))) {
            replies.write('r');
            String request = new String(requests.readAllBytes(), StandardCharsets.UTF_8);
            List<String> argv = List.of(request.split("\0", -1));
            replies.write('a');
            return argv.subList(argv.indexOf("Compile") + 1, argv.size()).toArray(String[]::new);
        }
    }

    /** Most of a short compilation is spent on loading the compiler. This writes no file. */
    private static void compileSample() throws IOException {
        JavaCompiler javac = ToolProvider.getSystemJavaCompiler();
        JavaFileManager standard = javac.getStandardFileManager(null, null, null);
        try (JavaFileManager files = new ForwardingJavaFileManager<>(standard) {
            @Override
            public JavaFileObject getJavaFileForOutput(
                    Location place, String name, JavaFileObject.Kind kind, FileObject sibling) {
                return new Sample(kind);
            }
        }) {
            List<JavaFileObject> sources = List.of(new Sample(JavaFileObject.Kind.SOURCE));
            javac.getTask(null, files, null, List.of("-proc:none"), null, sources).call();
        }
    }

    private static void compile(String[] args) throws IOException {
        List<String> words = List.of(args);
        int separator = words.indexOf("--");
        Path classes = Files.createDirectories(Path.of(args[0], "classes"));
        List<String> options = new ArrayList<>(List.of("-d", classes.toString(), "-cp", "."));
        options.addAll(List.of("-proc:none", "-implicit:none"));
        options.addAll(words.subList(separator + 1, args.length));

        JavaCompiler javac = ToolProvider.getSystemJavaCompiler();
        List<JavaFileObject> sources = new ArrayList<>();
        javac.getStandardFileManager(null, null, null)
                .getJavaFileObjectsFromStrings(words.subList(2, separator))
                .forEach(file -> sources.add(new AnyName(file)));
        Compile finder = new Compile(args[1]);
        try {
            JavacTask task = (JavacTask) javac.getTask(null, null, null, options, null, sources);
            task.addTaskListener(finder);
            if (!task.call()) {
                System.exit(1);
            }
        } catch (IllegalArgumentException | IllegalStateException badOptions) {
            fail(badOptions.getMessage());
        }
        if (finder.candidates.isEmpty()) {
            fail("error: no class has a main method");
        }
        Files.writeString(Path.of(args[0], "main-class"), finder.candidates.get(0));
    }

    @Override
    public void finished(TaskEvent event) {
        if (event.getKind() != TaskEvent.Kind.PARSE) {
            return;
        }
        CompilationUnitTree unit = event.getCompilationUnit();
        List<String> found = new ArrayList<>();
        String prefix = unit.getPackageName() == null ? "" : unit.getPackageName() + ".";
        collect(unit.getTypeDecls(), prefix, found);
        boolean isEntry = Path.of(unit.getSourceFile().getName()).equals(Path.of(entry));
        candidates.addAll(isEntry ? 0 : candidates.size(), found);
    }

    private static void collect(List<? extends Tree> trees, String prefix, List<String> found) {
        for (Tree tree : trees) {
            if (tree instanceof ClassTree type) {
                String name = prefix + type.getSimpleName();
                if (type.getMembers().stream().anyMatch(Compile::isMain)) {
                    found.add(name);
                }
                collect(type.getMembers(), name + "$", found);
            }
        }
    }

    private static boolean isMain(Tree member) {
        return member instanceof MethodTree method && method.getName().contentEquals("main");
    }

    private static void fail(String message) {
        System.err.println(message);
        System.exit(1);
    }

    /** A small program to read, and nowhere to write its classes. */
    private static final class Sample extends SimpleJavaFileObject {
        Sample(Kind kind) {
            super(URI.create("sample:///Sample" + kind.extension), kind);
        }

        @Override
        public CharSequence getCharContent(boolean ignoreErrors) {
            return "import java.util.*; class Sample { void main(List<String> all) {"
                    + " for (String a : all) all.forEach(b -> System.out.println(a + b)); } }";
        }

        @Override
        public OutputStream openOutputStream() {
            return OutputStream.nullOutputStream();
        }
    }

    /** A source file that may hold a public class of any name. */
    private static final class AnyName extends ForwardingJavaFileObject<JavaFileObject> {
        AnyName(JavaFileObject file) {
            super(file);
        }

        @Override
        public boolean isNameCompatible(String name, Kind kind) {
            boolean special = name.equals("module-info") || name.equals("package-info");
            return !special || super.isNameCompatible(name, kind);
        }
    }
}
