import java.io.IOException;
import java.io.PrintStream;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/**
 * Compiles Kotlin sources, and writes the arguments for {@code java} to BUILD_DIR/arguments.
 *
 * <p>Usage: {@code CompileKotlin BUILD_DIR ENTRY SOURCE... -- KOTLINC_OPTION...}
 */
public final class CompileKotlin {
    private static final String LIBRARIES = "/opt/glovebox/kotlin/lib/";
    private static final List<String> IMAGE_JARS =
            List.of("kotlin-stdlib.jar", "kotlin-test.jar", "kotlinx-coroutines-core-jvm.jar");

    private CompileKotlin() {}

    public static void main(String[] args) throws IOException, ReflectiveOperationException {
        List<String> words = List.of(args);
        int separator = words.indexOf("--");
        Path classes = Files.createDirectories(Path.of(args[0], "classes"));
        List<String> classPath = new ArrayList<>(List.of(classes.toString()));
        List<String> options = new ArrayList<>(List.of("-d", classes.toString(), "-no-stdlib"));
        List<String> runArguments = new ArrayList<>();
        for (int index = separator + 1; index < args.length; index++) {
            if (List.of("-cp", "-classpath").contains(args[index]) && index + 1 < args.length) {
                classPath.addAll(List.of(args[++index].split(":")));
            } else {
                (args[index].equals("-ea") ? runArguments : options).add(args[index]);
            }
        }
        filesIn(Path.of("."), ".jar").forEach(jar -> classPath.add(jar.toString()));
        IMAGE_JARS.forEach(jar -> classPath.add(LIBRARIES + jar));
        options.addAll(List.of("-cp", String.join(":", classPath)));
        options.addAll(words.subList(2, separator));
        if (!compile(options)) {
            System.exit(1);
        }

        String mainClass = findMainClass(classes, Path.of(args[1]), classPath);
        if (mainClass == null) {
            System.err.println("error: no file has a main function");
            System.exit(1);
        }
        classPath.addAll(List.of(LIBRARIES + "kotlin-reflect.jar", "."));
        runArguments.addAll(List.of("-cp", String.join(":", classPath), mainClass));
        Files.write(Path.of(args[0], "arguments"), runArguments.stream().map(CompileKotlin::quote).toList());
        // The compiler leaves threads behind.
        System.exit(0);
    }

    /** By reflection, so that this file compiles without the compiler's jar. */
    private static boolean compile(List<String> options) throws ReflectiveOperationException {
        Class<?> compiler = Class.forName("org.jetbrains.kotlin.cli.jvm.K2JVMCompiler");
        Object status = compiler.getMethod("exec", PrintStream.class, String[].class)
                .invoke(compiler.getConstructor().newInstance(), System.err, options.toArray(String[]::new));
        return status.toString().equals("OK");
    }

    /** A class with a main method, from the entry file if that has one. Null if there is none. */
    private static String findMainClass(Path classes, Path entry, List<String> classPath) throws IOException {
        List<URL> urls = new ArrayList<>();
        for (String library : classPath) {
            urls.add(Path.of(library).toUri().toURL());
        }
        // A class file has the name of its source, after two bytes of length.
        byte[] source = entry.getFileName().toString().getBytes(StandardCharsets.UTF_8);
        String mark = "\0" + (char) source.length + new String(source, StandardCharsets.ISO_8859_1);
        String found = null;
        try (URLClassLoader loader = new URLClassLoader(urls.toArray(URL[]::new), ClassLoader.getPlatformClassLoader())) {
            for (Path file : filesIn(classes, ".class")) {
                String name = classes.relativize(file).toString().replaceFirst("\\.class$", "").replace('/', '.');
                if (!hasMain(name, loader)) {
                    continue;
                }
                if (Files.readString(file, StandardCharsets.ISO_8859_1).contains(mark)) {
                    return name;
                }
                found = found == null ? name : found;
            }
        }
        return found;
    }

    /** It loads the class, but runs none of its code. */
    private static boolean hasMain(String name, ClassLoader loader) {
        try {
            Method main = Class.forName(name, false, loader).getDeclaredMethod("main", String[].class);
            return Modifier.isStatic(main.getModifiers());
        } catch (ReflectiveOperationException | LinkageError unusable) {
            return false;
        }
    }

    private static List<Path> filesIn(Path directory, String ending) throws IOException {
        try (Stream<Path> paths = Files.walk(directory)) {
            return paths.filter(path -> path.toString().endsWith(ending) && Files.isRegularFile(path))
                    .sorted()
                    .toList();
        }
    }

    private static String quote(String argument) {
        return '"' + argument.replace("\\", "\\\\").replace("\"", "\\\"").replace("\n", "\\n") + '"';
    }
}
