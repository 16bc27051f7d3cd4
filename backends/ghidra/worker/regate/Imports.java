package regate;

import ghidra.program.model.listing.Function;
import ghidra.program.model.listing.Program;
import ghidra.program.model.symbol.ExternalLocation;
import ghidra.program.model.symbol.Symbol;
import java.util.HashMap;
import java.util.Map;

/** A program's external functions by name. They are listed at the first question, so keep one for a request. */
final class Imports {
    private final Program program;
    private final Map<String, ExternalLocation> byName = new HashMap<>();

    Imports(Program program) {
        this.program = program;
    }

    /** Null if there is none. */
    Function named(String name) {
        if (byName.isEmpty()) {
            list();
        }
        // Mach-O puts an underscore before C's names.
        ExternalLocation location = byName.getOrDefault(name, byName.get("_" + name));
        return location == null ? null : location.createFunction();
    }

    private void list() {
        for (Symbol symbol : program.getSymbolTable().getExternalSymbols()) {
            ExternalLocation location = program.getExternalManager().getExternalLocation(symbol);
            if (location != null) {
                byName.putIfAbsent(symbol.getName(), location);
                byName.putIfAbsent(location.getOriginalImportedName(), location);
            }
        }
    }
}
