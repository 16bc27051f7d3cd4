package regate;

import ghidra.app.cmd.disassemble.DisassembleCommand;
import ghidra.app.plugin.core.analysis.AutoAnalysisManager;
import ghidra.app.util.demangler.DemangledObject;
import ghidra.app.util.demangler.DemanglerOptions;
import ghidra.app.util.demangler.DemanglerUtil;
import ghidra.app.util.importer.MessageLog;
import ghidra.program.model.address.Address;
import ghidra.program.model.address.AddressRange;
import ghidra.program.model.address.AddressSet;
import ghidra.program.model.address.AddressSetView;
import ghidra.program.model.address.AddressSpace;
import ghidra.program.model.data.DataType;
import ghidra.program.model.data.DataUtilities;
import ghidra.program.model.data.DataUtilities.ClearDataMode;
import ghidra.program.model.data.TerminatedStringDataType;
import ghidra.program.model.data.TerminatedUnicodeDataType;
import ghidra.program.model.lang.Register;
import ghidra.program.model.lang.RegisterValue;
import ghidra.program.model.listing.ContextChangeException;
import ghidra.program.model.listing.FlowOverride;
import ghidra.program.model.listing.Function;
import ghidra.program.model.listing.Instruction;
import ghidra.program.model.listing.Program;
import ghidra.program.model.symbol.SourceType;
import ghidra.program.model.util.CodeUnitInsertionException;
import ghidra.util.task.TaskMonitor;
import java.math.BigInteger;
import java.util.ArrayList;
import java.util.List;

/** Gives Ghidra one function as the native engine sees it, in place of analysis. */
final class Seeds {
    /** These need no code, and give library calls their prototypes. */
    private static final List<String> QUICK_ANALYZERS =
            List.of("Non-Returning Functions - Known", "Apply Data Archives", "Call-Fixup Installer");

    private Seeds() {}

    static void prepare(Program program, TaskMonitor monitor) throws Exception {
        AddressSpace external = AddressSpace.EXTERNAL_SPACE;
        AddressSet everything = new AddressSet(program.getMemory());
        everything.add(external.getMinAddress(), external.getMaxAddress());
        program.withTransaction("Preview", () -> {
            AutoAnalysisManager manager = AutoAnalysisManager.getAnalysisManager(program);
            for (String name : QUICK_ANALYZERS) {
                var analyzer = manager.getAnalyzer(name);
                if (analyzer != null && analyzer.getDefaultEnablement(program)) {
                    analyzer.added(program, everything, monitor, new MessageLog());
                }
            }
            manager.dispose();
        });
    }

    /** After analysis, a seed counts only where Ghidra found no function. */
    static boolean areNeeded(Session session, Request request) {
        return request.has("seed") && (session.preview || session.functionContaining(session.address(request)) == null);
    }

    static void plant(Session session, Request request) throws Exception {
        if (!areNeeded(session, request)) {
            return;
        }
        Fields seed = request.object("seed");
        Imports imports = new Imports(session.program);
        for (Fields callee : seed.objects("callees")) {
            if (session.preview || session.functionContaining(session.address(callee)) == null) {
                define(session, callee, imports, request.monitor);
            }
        }
        define(session, seed.object("function"), imports, request.monitor);
        for (String jump : seed.texts("tail_calls")) {
            Instruction instruction = session.program.getListing().getInstructionAt(session.addresses.parse(jump));
            if (instruction != null) {
                instruction.setFlowOverride(FlowOverride.CALL_RETURN);
            }
        }
        for (Fields string : seed.objects("strings")) {
            defineString(session.program, session.address(string), string.flag("wide"));
        }
    }

    static void defineString(Program program, Address address, boolean wide) {
        DataType type = wide ? TerminatedUnicodeDataType.dataType : TerminatedStringDataType.dataType;
        try {
            DataUtilities.createData(program, address, type, -1, ClearDataMode.CLEAR_ALL_UNDEFINED_CONFLICT_DATA);
        } catch (CodeUnitInsertionException occupied) {
            // What the loader, the analysis or the notebook put there is better.
        }
    }

    static void markUnusual(Function function, Fields seed) {
        if (seed.has("fixup")) {
            function.setCallFixup(seed.text("fixup"));
        }
        if (seed.flag("no_return")) {
            function.setNoReturn(true);
        }
    }

    static boolean isThumb(Instruction instruction) {
        Register mode = instruction.getRegister("TMode");
        return mode != null && BigInteger.ONE.equals(instruction.getValue(mode, false));
    }

    /** Marks the code at `entry` as Thumb, if it is. */
    static void chooseMode(Program program, Address entry, boolean thumb) {
        Register mode = program.getRegister("TMode");
        if (thumb && mode != null) {
            try {
                program.getProgramContext().setRegisterValue(entry, entry, new RegisterValue(mode, BigInteger.ONE));
            } catch (ContextChangeException disassembled) {
                // The instruction that is there has settled it.
            }
        }
    }

    /** Disassembles from `start`, within `limit` if that is not null. Returns the new instructions. */
    static AddressSetView disassemble(Program program, Address start, AddressSetView limit, TaskMonitor monitor) {
        DisassembleCommand command = new DisassembleCommand(start, limit, true);
        command.applyTo(program, monitor);
        return command.getDisassembledAddressSet();
    }

    private static void define(Session session, Fields seed, Imports imports, TaskMonitor monitor) throws Exception {
        Program program = session.program;
        Address entry = session.address(seed);
        if (!program.getMemory().contains(entry)) {
            return;
        }
        AddressSet body = new AddressSet();
        for (Fields range : seed.objects("ranges")) {
            Address start = session.address(range);
            body.add(start, start.add(range.number("size") - 1));
        }
        for (AddressRange range : body) {
            for (Address next = range.getMinAddress(); next != null && range.contains(next); ) {
                if (program.getListing().getInstructionContaining(next) == null) {
                    chooseMode(program, next, seed.flag("thumb"));
                    disassemble(program, next, body, monitor);
                }
                next = program.getListing()
                        .getCodeUnitContaining(next)
                        .getMaxAddress()
                        .next();
            }
        }
        body.add(entry);
        Function function = claim(program, entry, body);
        if (function == null) {
            return;
        }
        if (seed.has("import") && !function.isThunk()) {
            function.setThunkedFunction(imports.named(seed.text("import")));
        }
        markUnusual(function, seed);
        demangle(function.isThunk() ? function.getThunkedFunction(true) : function, monitor);
    }

    /** The function at `entry`, given as much of `body` as no other has. Null if its entry is taken. */
    static Function claim(Program program, Address entry, AddressSet body) throws Exception {
        var functions = program.getFunctionManager();
        List<Function> others = new ArrayList<>();
        functions.getFunctionsOverlapping(body).forEachRemaining(others::add);
        others.stream()
                .filter(other -> !other.getEntryPoint().equals(entry))
                .forEach(other -> body.delete(other.getBody()));
        Function function = functions.getFunctionAt(entry);
        if (function != null) {
            function.setBody(body.union(function.getBody()));
            return function;
        }
        boolean free = body.contains(entry) && program.getListing().getDefinedDataContaining(entry) == null;
        return free ? functions.createFunction(null, entry, body, SourceType.DEFAULT) : null;
    }

    private static void demangle(Function function, TaskMonitor monitor) {
        Program program = function.getProgram();
        String name = function.getName();
        if (!name.startsWith("_Z") && !name.startsWith("__Z") && !name.startsWith("?")) {
            return;
        }
        DemanglerOptions options = new DemanglerOptions();
        options.setDoDisassembly(false);
        for (DemangledObject demangled : DemanglerUtil.demangle(program, name, function.getEntryPoint())) {
            try {
                demangled.applyTo(program, function.getEntryPoint(), options, monitor);
                return;
            } catch (Exception unusable) {
                // The mangled name stays.
            }
        }
    }
}
