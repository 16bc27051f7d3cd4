package regate;

import ghidra.app.decompiler.DecompileResults;
import ghidra.app.decompiler.PrettyPrinter;
import ghidra.program.model.listing.CommentType;
import ghidra.program.model.listing.Function;
import ghidra.program.model.pcode.HighFunction;
import ghidra.program.model.pcode.HighSymbol;
import ghidra.program.model.pcode.PcodeBlockBasic;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;

/** What the decompiler makes of one function. */
final class Decompilation {
    /** Untrue once `_DAT_1234` is respelt. */
    private static final String UNDERSCORE_WARNING =
            "/* WARNING: Globals starting with '_' overlap smaller symbols at the same address */";

    private Decompilation() {}

    static Object source(Session session, Request request) {
        List<String> warnings = new ArrayList<>();
        DecompileResults results = decompile(session, request, warnings);
        String code = new PrettyPrinter(results.getFunction(), results.getCCodeMarkup(), session.spelling::of)
                .print()
                .getC()
                .replace(UNDERSCORE_WARNING, "");
        return answer(session, results.getFunction(), "code", code, "warnings", warnings);
    }

    /** P-code in SSA form, as the decompiler leaves it. */
    static Object pcode(Session session, Request request) {
        HighFunction high = decompile(session, request, new ArrayList<>()).getHighFunction();
        StringJoiner code = new StringJoiner("\n");
        for (PcodeBlockBasic block : high.getBasicBlocks()) {
            code.add("block " + block.getIndex() + ":");
            block.getIterator()
                    .forEachRemaining(operation -> code.add(
                            session.show(operation.getSeqnum().getTarget()) + " " + Code.format(session, operation)));
        }
        return answer(session, high.getFunction(), "code", code.toString());
    }

    static Object describe(Session session, Request request) {
        Function function = session.function(request);
        List<String> warnings = new ArrayList<>();
        List<Object> variables = new ArrayList<>();
        String signature = function.getPrototypeString(false, false);
        try {
            DecompileResults results = decompile(session, request, warnings);
            signature = results.getDecompiledFunction().getSignature();
            List<HighSymbol> symbols = new ArrayList<>();
            results.getHighFunction().getLocalSymbolMap().getSymbols().forEachRemaining(symbols::add);
            symbols.sort(Comparator.comparing(
                            (HighSymbol symbol) -> symbol.isParameter() ? symbol.getCategoryIndex() : Integer.MAX_VALUE)
                    .thenComparing(HighSymbol::getName));
            for (HighSymbol symbol : symbols) {
                variables.add(Fields.of(
                        "name", symbol.getName(),
                        "type", symbol.getDataType().getDisplayName(),
                        "storage", symbol.getStorage().toString(),
                        "parameter", symbol.isParameter()));
            }
        } catch (Refusal refusal) {
            warnings.add(refusal.getMessage());
        }
        return answer(
                session,
                function,
                "size",
                function.getBody().getNumAddresses(),
                "signature",
                session.spelling.of(signature),
                "convention",
                function.getCallingConventionName(),
                "no_return",
                function.hasNoReturn(),
                "thunk_of",
                function.isThunk() ? session.name(function.getThunkedFunction(true)) : null,
                "comment",
                session.program.getListing().getComment(CommentType.PRE, function.getEntryPoint()),
                "variables",
                variables,
                "callers",
                References.callers(session, function),
                "callees",
                References.callees(session, function, request.monitor),
                "warnings",
                warnings);
    }

    /** The function's address and name, and more keys and values. */
    static Map<String, Object> answer(Session session, Function function, Object... more) {
        var answer = Fields.of("address", session.show(References.location(function)), "name", session.name(function));
        answer.putAll(Fields.of(more));
        return answer;
    }

    private static DecompileResults decompile(Session session, Request request, List<String> warnings) {
        Function function = session.function(request);
        Variables.edit(session, function, request, request, warnings);
        return session.decompilers.decompile(function, request);
    }
}
