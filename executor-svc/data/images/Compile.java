import com.sun.source.tree.ClassTree;
import com.sun.source.tree.CompilationUnitTree;
import com.sun.source.tree.MethodTree;
import com.sun.source.tree.Tree;
import com.sun.source.util.JavacTask;
import com.sun.source.util.TaskEvent;
import com.sun.source.util.TaskListener;
import java.io.BufferedInputStream;
import java.io.File;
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
import java.util.Arrays;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.Set;
import java.util.regex.Pattern;
import javax.lang.model.element.Modifier;
import javax.tools.FileObject;
import javax.tools.ForwardingJavaFileManager;
import javax.tools.ForwardingJavaFileObject;
import javax.tools.JavaCompiler;
import javax.tools.JavaFileManager;
import javax.tools.JavaFileObject;
import javax.tools.SimpleJavaFileObject;
import javax.tools.ToolProvider;

/**
 * Compiles Java sources whatever their files are called. It notes how to run them in two files of
 * BUILD_DIR: {@code main-class} has arguments for {@code java}, and {@code class-path} the libraries.
 *
 * <p>Usage: {@code Compile BUILD_DIR ENTRY SOURCE... -- JAVAC_OPTION...}, or {@code Compile
 * --standby} to load the compiler first and then wait for such a command line.
 */
public final class Compile implements TaskListener {
    private static final Set<String> CLASS_PATH_OPTIONS = Set.of("-cp", "-classpath", "--class-path");
    /** Options of {@code java} that {@code javac} does not have. */
    private static final Pattern ASSERTION_OPTION =
            Pattern.compile("-(ea|da|enableassertions|disableassertions)(:[\\w.$]+)?");
    /** Our own option. It names the class to run, if that class has a main method. */
    private static final String MAIN_CLASS_OPTION = "--main-class=";
    /** The image's jars, which every program can use. */
    private static final String IMAGE_JARS = "/opt/glovebox/jars/*";

    private final String entry;
    /** Classes with a main method. Those of the entry file come first. */
    private final List<String> candidates = new ArrayList<>();
    /** Whether a main method need not be static, or have a parameter. */
    private final boolean allowsSimpleMain;

    private Compile(String entry, boolean preview) {
        this.entry = entry;
        this.allowsSimpleMain = preview || Runtime.version().feature() >= 25;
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
        List<String> options = new ArrayList<>(List.of("-d", classes.toString()));
        options.addAll(List.of("-proc:none", "-implicit:none"));
        List<String> givenPaths = new ArrayList<>();
        List<String> runArguments = new ArrayList<>();
        String mainClass = "";
        for (int index = separator + 1; index < args.length; index++) {
            String option = args[index];
            if (CLASS_PATH_OPTIONS.contains(option) && index + 1 < args.length) {
                givenPaths.add(args[++index]);
            } else if (option.startsWith("--class-path=")) {
                givenPaths.add(option.substring(option.indexOf('=') + 1));
            } else if (option.startsWith(MAIN_CLASS_OPTION)) {
                mainClass = option.substring(MAIN_CLASS_OPTION.length());
            } else if (ASSERTION_OPTION.matcher(option).matches()) {
                runArguments.add(option);
            } else {
                options.add(option);
            }
        }
        if (options.contains("--enable-preview")) {
            runArguments.add("--enable-preview");
        }
        String classPath = classPath(givenPaths);
        options.addAll(0, List.of("-cp", classPath));

        JavaCompiler javac = ToolProvider.getSystemJavaCompiler();
        List<JavaFileObject> sources = new ArrayList<>();
        javac.getStandardFileManager(null, null, null)
                .getJavaFileObjectsFromStrings(words.subList(2, separator))
                .forEach(file -> sources.add(new AnyName(file)));
        Compile finder = new Compile(args[1], options.contains("--enable-preview"));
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
        runArguments.add(finder.candidates.contains(mainClass) ? mainClass : finder.candidates.get(0));
        Files.writeString(Path.of(args[0], "main-class"), String.join(" ", runArguments));
        Files.writeString(Path.of(args[0], "class-path"), classPath);
    }

    /** The paths that were asked for, then every jar and class that was sent, then the image's jars. */
    private static String classPath(List<String> givenPaths) throws IOException {
        Set<String> entries = new LinkedHashSet<>();
        for (String path : givenPaths) {
            addEntries(path, entries);
        }
        addEntries(System.getenv().getOrDefault("CLASSPATH", ""), entries);
        entries.add(".");
        addLibraries(new File("."), entries);
        addEntries(IMAGE_JARS, entries);
        return String.join(":", entries);
    }

    /** The compiler's API, unlike its command, does not expand {@code lib/*}. */
    private static void addEntries(String path, Set<String> entries) {
        for (String entry : path.split(":")) {
            File file = new File(entry);
            if (file.getName().equals("*")) {
                for (File child : children(new File(entry.substring(0, entry.length() - 1) + "."))) {
                    if (isJar(child)) {
                        entries.add(child.toPath().normalize().toString());
                    }
                }
            } else if (!entry.isEmpty()) {
                entries.add(entry);
            }
        }
    }

    private static void addLibraries(File directory, Set<String> entries) throws IOException {
        for (File file : children(directory)) {
            if (file.isDirectory() && !Files.isSymbolicLink(file.toPath())) {
                addLibraries(file, entries);
            } else if (isJar(file)) {
                if (file.getPath().contains(":") || file.getPath().contains("\n")) {
                    fail("error: a jar's path cannot have a colon or a line break: " + file);
                }
                entries.add(file.toPath().normalize().toString());
            } else if (file.isFile() && file.getName().endsWith(".class")) {
                entries.add(packageRoot(file));
            }
        }
    }

    /** The directory from which the path of a class file spells the name that is inside it. */
    private static String packageRoot(File classFile) throws IOException {
        String content = Files.readString(classFile.toPath(), StandardCharsets.ISO_8859_1);
        String path = classFile.getPath().substring(0, classFile.getPath().lastIndexOf('.'));
        for (int slash = path.indexOf('/'); slash >= 0; slash = path.indexOf('/', slash + 1)) {
            byte[] name = path.substring(slash + 1).getBytes(StandardCharsets.UTF_8);
            String length = new String(new char[] {(char) (name.length >> 8), (char) (name.length & 0xff)});
            if (content.contains(length.concat(new String(name, StandardCharsets.ISO_8859_1)))) {
                return path.substring(0, slash);
            }
        }
        return ".";
    }

    private static boolean isJar(File file) {
        return file.isFile() && file.getName().toLowerCase(Locale.ROOT).endsWith(".jar");
    }

    private static File[] children(File directory) {
        File[] children = Objects.requireNonNullElse(directory.listFiles(), new File[0]);
        Arrays.sort(children);
        return children;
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

    private void collect(List<? extends Tree> trees, String prefix, List<String> found) {
        for (Tree tree : trees) {
            if (tree instanceof ClassTree type) {
                String name = prefix + type.getSimpleName();
                if (type.getMembers().stream().anyMatch(this::isMain)) {
                    found.add(name);
                }
                collect(type.getMembers(), name + "$", found);
            }
        }
    }

    private boolean isMain(Tree member) {
        if (!(member instanceof MethodTree method) || !method.getName().contentEquals("main")) {
            return false;
        }
        boolean isClassic = method.getParameters().size() == 1
                && method.getModifiers().getFlags().contains(Modifier.STATIC);
        return (isClassic || allowsSimpleMain) && String.valueOf(method.getReturnType()).equals("void");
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
