package regate;

import ghidra.program.model.address.Address;
import ghidra.program.model.address.AddressSet;
import ghidra.program.model.data.AbstractFloatDataType;
import ghidra.program.model.data.AbstractIntegerDataType;
import ghidra.program.model.data.CharDataType;
import ghidra.program.model.data.DataType;
import ghidra.program.model.data.MutabilitySettingsDefinition;
import ghidra.program.model.data.Undefined;
import ghidra.program.model.lang.CompilerSpec;
import ghidra.program.model.listing.Data;
import ghidra.program.model.listing.Function;
import ghidra.program.model.listing.Function.FunctionUpdateType;
import ghidra.program.model.listing.Parameter;
import ghidra.program.model.listing.ParameterImpl;
import ghidra.program.model.listing.Program;
import ghidra.program.model.symbol.SourceType;
import ghidra.util.exception.UsrException;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.Predicate;

/** What the native engine knows of the whole program, and without which Ghidra's C would be wrong or unreadable. */
final class Briefing {
    private static final String THISCALL = CompilerSpec.CALLING_CONVENTION_thiscall;

    private final Program program;
    private final Addresses addresses;
    private final Fields facts;
    private List<Function> members = List.of();

    Briefing(Program program, Fields facts) {
        this.program = program;
        this.addresses = new Addresses(program, null);
        this.facts = facts;
    }

    /** Ghidra misses functions that never return, and runs on from their calls into the next function. */
    void beforeAnalysis() throws Exception {
        imports("no_return_imports").forEach(function -> function.setNoReturn(true));
        // The analysis demangles their names.
        members = imports("member_imports");
        // The analysis of a PE infers other functions' parameters from these, and its type archives replace them.
        giveSignatures(signature -> signature.has("import") && !signature.text("import").matches("_+Z.*|\\?.*"));
        for (Fields seed : facts.objects("unusual")) {
            Address entry = addresses.parse(seed.text("address"));
            if (program.getMemory().contains(entry)) {
                Seeds.chooseMode(program, entry, seed.flag("thumb"));
                Function function = Seeds.claim(program, entry, new AddressSet(entry));
                if (function != null) {
                    Seeds.markUnusual(function, seed);
                }
            }
        }
    }

    void afterAnalysis() throws Exception {
        // A name does not say that there is a `this`, and without it each argument takes the next one's place.
        for (Function member : members) {
            if (program.getCompilerSpec().getCallingConvention(THISCALL) != null) {
                member.setCallingConvention(THISCALL);
            }
        }
        for (Function function : program.getFunctionManager().getFunctions(true)) {
            loosenIntegers(function);
        }
        giveSignatures(signature -> true);
        for (String variable : facts.texts("variables")) {
            markWritable(addresses.parse(variable));
        }
        for (Fields string : facts.objects("strings")) {
            Seeds.defineString(program, addresses.parse(string.text("address")), string.flag("wide"));
        }
        // In a static program their slots are filled at run time, and until then all lead to the same place.
        for (String stub : facts.texts("run_time_stubs")) {
            Function function = program.getFunctionManager().getFunctionAt(addresses.parse(stub));
            if (function != null && function.isThunk()) {
                function.setThunkedFunction(null);
            }
        }
    }

    private void giveSignatures(Predicate<Fields> isDue) throws UsrException {
        Imports imports = new Imports(program);
        for (Fields signature : facts.objects("signatures").stream().filter(isDue).toList()) {
            Function function = signature.has("import")
                    ? imports.named(signature.text("import"))
                    : program.getFunctionManager().getFunctionAt(addresses.parse(signature.text("address")));
            List<Fields> parameters = signature.objects("parameters");
            if (function != null && !function.isThunk() && isLacking(function, parameters.size())) {
                setParameters(function, parameters);
                function.setVarArgs(signature.flag("open"));
            }
        }
    }

    /** The analysis of a PE guesses signatures, and takes any register that reaches a call for a parameter. */
    private static boolean isLacking(Function function, int parameters) {
        SourceType source = function.getSignatureSource();
        return source == SourceType.DEFAULT
                || source == SourceType.ANALYSIS && !function.isExternal() && function.getParameterCount() != parameters;
    }

    /** A pointer that was guessed to be an integer makes each string that is passed show as a number. */
    private static void loosenIntegers(Function function) throws UsrException {
        int word = function.getProgram().getDefaultPointerSize();
        if (function.getSignatureSource() == SourceType.ANALYSIS && !function.isThunk()) {
            for (Parameter parameter : function.getParameters()) {
                boolean isInteger = parameter.getDataType() instanceof AbstractIntegerDataType;
                if (isInteger && parameter.getLength() == word && !parameter.isAutoParameter()) {
                    parameter.setDataType(Undefined.getUndefinedDataType(word), SourceType.ANALYSIS);
                }
            }
        }
    }

    /** Start-up code fills some of what is read-only afterwards. Taken for zeros, it makes live code vanish. */
    private void markWritable(Address address) {
        Data data = program.getListing().getDataContaining(address);
        if (data != null) {
            MutabilitySettingsDefinition.DEF.setChoice(data, MutabilitySettingsDefinition.WRITABLE);
        }
    }

    /** Without them, a call loses each argument that the caller merely passes on. The result is left open. */
    private void setParameters(Function function, List<Fields> each) throws UsrException {
        List<Parameter> parameters = new ArrayList<>();
        for (Fields parameter : each) {
            var types = program.getDataTypeManager();
            DataType type =
                    switch (parameter.text("kind")) {
                        case "text" -> types.getPointer(CharDataType.dataType);
                        case "float" -> AbstractFloatDataType.getFloatDataType(parameter.count("size"), types);
                        default -> Undefined.getUndefinedDataType(parameter.count("size"));
                    };
            parameters.add(new ParameterImpl(null, type, program));
        }
        String convention = program.getCompilerSpec().getDefaultCallingConvention().getName();
        function.updateFunction(
                convention, null, parameters, FunctionUpdateType.DYNAMIC_STORAGE_ALL_PARAMS, true, SourceType.ANALYSIS);
        function.setSignatureSource(SourceType.ANALYSIS);
    }

    private List<Function> imports(String key) {
        return facts.texts(key).stream()
                .map(new Imports(program)::named)
                .filter(Objects::nonNull)
                .toList();
    }
}
