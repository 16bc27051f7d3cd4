package regate;

import ghidra.program.model.data.DataType;
import ghidra.program.model.listing.Function;
import ghidra.program.model.pcode.HighFunctionDBUtil;
import ghidra.program.model.pcode.HighSymbol;
import ghidra.program.model.symbol.SourceType;
import ghidra.program.model.symbol.SymbolUtilities;
import ghidra.util.exception.UsrException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** The notebook's edits of decompiler variables, which name them as an unedited decompilation does. */
final class Variables {
    private Variables() {}

    /** Applies the `variables` of `source`. Needs a transaction. */
    static void edit(Session session, Function function, Fields source, Request request, List<String> warnings) {
        List<Fields> edits = source.objects("variables");
        if (edits.isEmpty()) {
            return;
        }
        Map<String, HighSymbol> symbols = new HashMap<>();
        var unedited = session.decompilers.decompile(function, request).getHighFunction();
        unedited.getLocalSymbolMap().getSymbols().forEachRemaining(symbol -> symbols.put(symbol.getName(), symbol));
        for (Fields edit : edits) {
            String variable = edit.text("variable");
            HighSymbol symbol = symbols.get(variable);
            if (symbol == null) {
                warnings.add("The notebook edits %s, but Ghidra's %s has no such variable."
                        .formatted(variable, session.name(function)));
                continue;
            }
            try {
                String name = edit.has("name") ? SymbolUtilities.replaceInvalidChars(edit.text("name"), true) : null;
                DataType type =
                        edit.has("type") ? Types.within(session.program, edit).build(edit.object("type")) : null;
                HighFunctionDBUtil.updateDBVariable(symbol, name, type, SourceType.USER_DEFINED);
            } catch (UsrException | RuntimeException refused) {
                warnings.add("Ghidra refused the edit of %s: %s".formatted(variable, refused.getMessage()));
            }
        }
    }
}
