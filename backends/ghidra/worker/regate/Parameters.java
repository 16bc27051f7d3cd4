package regate;

import ghidra.app.decompiler.DecompileOptions;
import ghidra.app.decompiler.DecompileResults;
import ghidra.app.decompiler.parallel.DecompilerCallback;
import ghidra.app.decompiler.parallel.ParallelDecompiler;
import ghidra.program.model.address.Address;
import ghidra.program.model.listing.Function;
import ghidra.program.model.listing.Program;
import ghidra.program.model.pcode.HighFunction;
import ghidra.program.model.pcode.HighFunctionDBUtil;
import ghidra.program.model.pcode.HighFunctionDBUtil.ReturnCommitOption;
import ghidra.program.model.pcode.HighVariable;
import ghidra.program.model.pcode.PcodeOp;
import ghidra.program.model.symbol.SourceType;
import ghidra.util.exception.UsrException;
import ghidra.util.task.TaskMonitor;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import java.util.stream.Collectors;

/**
 * Gives a signature to each function whose calls would show too few arguments.
 *
 * <p>Without one, the decompiler drops an argument that the caller passes on or also uses for something else.
 * Ghidra's own cure, Decompiler Parameter ID, gives variadic functions fourteen parameters, and takes the arguments
 * from calls to a function that only hands them to a pointer. So here the callers have a vote.
 */
final class Parameters {
    /** Each round settles one more level of functions that pass their arguments on. */
    private static final int ROUNDS = 4;

    private static final int SECONDS_FOR_A_FUNCTION = 20;

    private record Call(Function caller, Function callee, int arguments) {}

    private final Program program;
    private final TaskMonitor monitor;
    private final Map<Function, Integer> taken = new ConcurrentHashMap<>();
    private final Map<Function, List<Call>> made = new ConcurrentHashMap<>();

    private Parameters(Program program, TaskMonitor monitor) {
        this.program = program;
        this.monitor = monitor;
    }

    /** Needs a transaction. */
    static void settle(Program program, TaskMonitor monitor) throws Exception {
        new Parameters(program, monitor).settle();
    }

    private void settle() throws Exception {
        Set<Function> stale = new HashSet<>();
        program.getFunctionManager().getFunctions(true).forEach(stale::add);
        stale.removeIf(Function::isThunk);
        for (int round = 1; round <= ROUNDS && !stale.isEmpty() && !monitor.isCancelled(); round++) {
            decompile(stale, this::survey);
            var disputed = made.values().stream()
                    .flatMap(List::stream)
                    .filter(call -> taken.containsKey(call.callee))
                    .collect(Collectors.groupingBy(Call::callee));
            disputed.values().removeIf(calls -> !needsSignature(calls));
            // A function that will pass on more may take more, so it waits.
            stale = disputed.values().stream()
                    .flatMap(List::stream)
                    .filter(call -> call.arguments < taken.get(call.callee))
                    .filter(call -> taken.getOrDefault(call.caller, Integer.MAX_VALUE) < taken.get(call.callee))
                    .map(Call::caller)
                    .collect(Collectors.toSet());
            if (round < ROUNDS) {
                disputed.keySet().removeAll(stale);
            }
            decompile(disputed.keySet(), this::commit);
        }
    }

    /** Some call differs from what the function takes, and most pass no more. */
    private boolean needsSignature(List<Call> calls) {
        int wanted = taken.get(calls.getFirst().callee);
        long more = calls.stream().filter(call -> call.arguments > wanted).count();
        return 2 * more <= calls.size() && calls.stream().anyMatch(call -> call.arguments != wanted);
    }

    private void survey(HighFunction high) {
        Function function = high.getFunction();
        List<Call> calls = new ArrayList<>();
        high.getPcodeOps().forEachRemaining(operation -> {
            if (operation.getOpcode() == PcodeOp.CALL && operation.getParent() != null) {
                Address target = operation.getInput(0).getAddress();
                Function callee = program.getFunctionManager().getFunctionAt(target);
                if (callee != null) {
                    callee = callee.isThunk() ? callee.getThunkedFunction(true) : callee;
                    calls.add(new Call(function, callee, operation.getNumInputs() - 1));
                }
            }
        });
        made.put(function, calls);
        taken.remove(function);
        if (hasNoSignature(function) && !mayBeVariadic(high)) {
            taken.put(function, high.getLocalSymbolMap().getNumParams());
        }
    }

    private void commit(HighFunction high) {
        taken.remove(high.getFunction());
        try {
            HighFunctionDBUtil.commitParamsToDatabase(high, true, ReturnCommitOption.NO_COMMIT, SourceType.ANALYSIS);
        } catch (UsrException refused) {
            // Its calls stay as the decompiler guesses them.
        }
    }

    private static boolean hasNoSignature(Function function) {
        return function.getSignatureSource() == SourceType.DEFAULT;
    }

    /** A variadic function only stores its last argument register in its frame. */
    private static boolean mayBeVariadic(HighFunction high) {
        int count = high.getLocalSymbolMap().getNumParams();
        HighVariable last = count == 0 ? null : high.getLocalSymbolMap().getParam(count - 1);
        if (last == null || !last.getRepresentative().isRegister()) {
            return false;
        }
        List<PcodeOp> uses = new ArrayList<>();
        last.getRepresentative().getDescendants().forEachRemaining(uses::add);
        return uses.stream()
                .allMatch(use ->
                        use.getOutput() != null && use.getOutput().getAddress().isStackAddress());
    }

    private void decompile(Collection<Function> functions, Consumer<HighFunction> use) throws Exception {
        DecompileOptions options = new DecompileOptions();
        options.grabFromProgram(program);
        var callback =
                new DecompilerCallback<Void>(program, decompiler -> {
                    decompiler.setOptions(options);
                    decompiler.toggleCCode(false);
                }) {
                    @Override
                    public Void process(DecompileResults results, TaskMonitor unused) {
                        if (results.getHighFunction() != null) {
                            use.accept(results.getHighFunction());
                        }
                        return null;
                    }
                };
        callback.setTimeout(SECONDS_FOR_A_FUNCTION);
        try {
            ParallelDecompiler.decompileFunctions(callback, functions, monitor);
        } finally {
            callback.dispose();
        }
    }
}
