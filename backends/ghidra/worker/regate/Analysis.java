package regate;

import ghidra.app.plugin.core.analysis.AutoAnalysisManager;
import ghidra.app.script.GhidraScriptUtil;
import ghidra.app.util.opinion.PeLoader;
import ghidra.program.model.listing.Program;
import ghidra.program.util.GhidraProgramUtilities;
import ghidra.util.task.TaskMonitor;
import java.io.File;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;

/** Auto-analysis, on an import of its own, so that no request waits for it or sees it half done. */
final class Analysis {
    private static final Map<Long, CompletableFuture<Void>> STOPS = new ConcurrentHashMap<>();
    private static boolean scriptsAreReady;

    private Analysis() {}

    /** Saves what it has when time runs out. */
    static Object run(Request request) throws Exception {
        Thread.currentThread().setPriority(Thread.MIN_PRIORITY);
        stopOf(request).thenRun(request.monitor::cancel);
        try {
            return analyseAndSave(Importer.load(request), request);
        } finally {
            STOPS.remove(request.number("job"));
        }
    }

    static Object stop(Request request) {
        stopOf(request).complete(null);
        return null;
    }

    /** A stop may arrive during the import, or even before it. */
    private static CompletableFuture<Void> stopOf(Request request) {
        return STOPS.computeIfAbsent(request.number("job"), job -> new CompletableFuture<>());
    }

    private static Object analyseAndSave(Program program, Request request) throws Exception {
        try {
            var clock = request.startClock();
            if (!GhidraProgramUtilities.isAnalyzed(program)) {
                program.withTransaction("Analysis", () -> analyse(program, request));
            }
            clock.cancel(false);
            program.saveToPackedFile(new File(request.text("output")), TaskMonitor.DUMMY);
            return summary(program, GhidraProgramUtilities.isAnalyzed(program));
        } finally {
            program.release(Storage.CONSUMER);
        }
    }

    static Map<String, Object> summary(Program program, boolean complete) {
        return Fields.of(
                "complete", complete,
                "format", program.getExecutableFormat(),
                "language", program.getLanguageID().toString(),
                "compiler", program.getCompilerSpec().getCompilerSpecID().toString());
    }

    private static void analyse(Program program, Request request) throws Exception {
        TaskMonitor monitor = request.monitor;
        Briefing briefing = new Briefing(program, request.has("briefing") ? request.object("briefing") : Fields.record());
        if (PeLoader.PE_NAME.equals(program.getExecutableFormat())) {
            prepareScripts();
        }
        AutoAnalysisManager manager = AutoAnalysisManager.getAnalysisManager(program);
        manager.initializeOptions();
        briefing.beforeAnalysis();
        manager.reAnalyzeAll(null);
        manager.startAnalysis(monitor, false);
        if (!monitor.isCancelled()) {
            GhidraProgramUtilities.markProgramAnalyzed(program);
            briefing.afterAnalysis();
        }
    }

    /** The analyzer of Windows resources is a script. Starting the script host is too slow to do always. */
    private static synchronized void prepareScripts() {
        if (!scriptsAreReady) {
            GhidraScriptUtil.acquireBundleHostReference();
            scriptsAreReady = true;
        }
    }
}
