package regate;

import static java.nio.charset.StandardCharsets.UTF_8;

import ghidra.app.plugin.core.analysis.AutoAnalysisManager;
import ghidra.app.script.GhidraScript;
import ghidra.app.script.GhidraState;
import ghidra.app.script.ScriptControls;
import ghidra.program.database.ProgramDB;
import ghidra.program.util.ProgramLocation;
import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.OutputStream;
import java.io.PrintStream;
import java.io.PrintWriter;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import javax.tools.Diagnostic;
import javax.tools.DiagnosticCollector;
import javax.tools.JavaFileObject;
import javax.tools.ToolProvider;

/** Compiles and runs a GhidraScript. After one that fails, the backend closes the program unsaved. */
final class Script {
    private static final int MOST_OUTPUT = 4 << 20;
    private static final int MOST_FRAMES = 6;
    private static final InheritableThreadLocal<OutputStream> OUTPUT = new InheritableThreadLocal<>();

    private Script() {}

    /** Sends `System.out` to the script that the thread belongs to. */
    static void captureStandardOutput() {
        System.setOut(new PrintStream(
                new OutputStream() {
                    @Override
                    public void write(int value) throws IOException {
                        (OUTPUT.get() != null ? OUTPUT.get() : System.err).write(value);
                    }
                },
                true,
                UTF_8));
    }

    static Object run(Session session, Request request) throws Exception {
        File source = new File(request.text("source"));
        List<Object> errors = compile(source);
        if (!errors.isEmpty()) {
            return Fields.of("errors", errors);
        }
        var output = new ByteArrayOutputStream() {
            @Override
            public synchronized void write(int value) {
                write(new byte[] {(byte) value}, 0, 1);
            }

            @Override
            public synchronized void write(byte[] bytes, int offset, int length) {
                super.write(bytes, offset, Math.min(length, MOST_OUTPUT - size()));
            }
        };
        OUTPUT.set(output);
        ProgramDB program = (ProgramDB) session.program;
        // It must exist beforehand for `analyzeChanges` to know what changed.
        var analysis = program.withTransaction("Analysis", () -> AutoAnalysisManager.getAnalysisManager(program));
        long modifications = program.getDBHandle().getModCount();
        var clock = request.startClock();
        String failure = null;
        URL[] classes = {source.getParentFile().toURI().toURL()};
        try (var loader = new URLClassLoader(classes, ClassLoader.getSystemClassLoader());
                var writer = new PrintWriter(System.out, true) {
                    @Override
                    public void close() {
                        flush();
                    }
                }) {
            var constructor = loader.loadClass(request.text("class"))
                    .asSubclass(GhidraScript.class)
                    .getDeclaredConstructor();
            constructor.setAccessible(true);
            var location = request.has("address") ? new ProgramLocation(program, session.address(request)) : null;
            var state = new GhidraState(null, null, program, location, null, null);
            constructor.newInstance().execute(state, new ScriptControls(writer, writer, false, request.monitor));
            // One that returns when its time is up has done only part of its work.
            request.monitor.checkCancelled();
            if (program.getCurrentTransactionInfo() != null) {
                failure = "It left a transaction open.";
            }
        } catch (Throwable thrown) {
            boolean late = request.monitor.isCancelled();
            failure = late ? "It ran for more than " + request.number("seconds") + " s." : describe(thrown, source);
        } finally {
            clock.cancel(false);
            analysis.dispose();
        }
        boolean changed = failure == null && program.getDBHandle().getModCount() != modifications;
        return Fields.of(
                "output",
                output.toString(UTF_8),
                "cut",
                output.size() == MOST_OUTPUT,
                "failure",
                failure,
                "changed",
                changed);
    }

    /** Ghidra's launcher has put all its jars on this path. */
    private static List<Object> compile(File source) throws Exception {
        var compiler = ToolProvider.getSystemJavaCompiler();
        var diagnostics = new DiagnosticCollector<JavaFileObject>();
        try (var files = compiler.getStandardFileManager(diagnostics, Locale.ROOT, UTF_8)) {
            var options =
                    List.of("-proc:none", "-g", "-cp", System.getProperty("java.class.path"), "-d", source.getParent());
            compiler.getTask(null, files, diagnostics, options, null, files.getJavaFileObjects(source))
                    .call();
        }
        List<Object> errors = new ArrayList<>();
        for (var diagnostic : diagnostics.getDiagnostics()) {
            if (diagnostic.getKind() == Diagnostic.Kind.ERROR) {
                errors.add(
                        Fields.of("line", diagnostic.getLineNumber(), "message", diagnostic.getMessage(Locale.ROOT)));
            }
        }
        return errors;
    }

    /** The exception, and the lines of the script that led to it. */
    private static String describe(Throwable thrown, File source) {
        var frames = List.of(thrown.getStackTrace()).stream()
                .filter(frame -> source.getName().equals(frame.getFileName()));
        var lines = frames.limit(MOST_FRAMES)
                .map(frame -> "\n  at line " + frame.getLineNumber())
                .toList();
        return thrown + String.join("", lines) + (thrown.getCause() == null ? "" : "\ncaused by " + thrown.getCause());
    }
}
