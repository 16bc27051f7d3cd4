package regate;

import ghidra.program.model.address.Address;
import ghidra.program.model.address.AddressRange;
import ghidra.program.model.data.StringDataInstance;
import ghidra.program.model.listing.Data;
import ghidra.program.model.listing.Function;
import ghidra.program.model.listing.Instruction;
import ghidra.program.model.listing.Listing;
import ghidra.program.model.mem.MemoryBlock;
import ghidra.program.model.symbol.Symbol;
import ghidra.program.model.symbol.SymbolTable;
import ghidra.program.util.DefinedStringIterator;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.TreeSet;
import java.util.stream.Stream;

/** Whole tables of a program. The backend filters and pages them. */
final class Listings {
    private Listings() {}

    /** Where `name` is: a symbol, with or without its namespaces, or an address with its space. */
    static Object lookup(Session session, Request request) {
        String name = request.text("name");
        int scope = name.lastIndexOf("::");
        TreeSet<Address> found = new TreeSet<>();
        for (String part : scope < 0 ? List.of(name) : List.of(name, name.substring(scope + 2))) {
            for (Symbol symbol : session.program.getSymbolTable().getSymbols(part)) {
                if (part.equals(name) || session.name(symbol).equals(name)) {
                    found.add(location(session, symbol));
                }
            }
        }
        if (scope < 0 && name.contains(":")) {
            found.addAll(List.of(session.program.parseAddress(name, false)));
        }
        return found.stream()
                .filter(session.addresses::canShow)
                .map(session::show)
                .toList();
    }

    static Object functions(Session session, Request request) {
        List<Object> functions = new ArrayList<>();
        for (Function function : ownFunctions(session)) {
            var flags = Stream.of(function.isThunk() ? "thunk" : null, function.hasNoReturn() ? "noreturn" : null);
            functions.add(Decompilation.answer(
                    session,
                    function,
                    "size",
                    function.getBody().getNumAddresses(),
                    "flags",
                    flags.filter(Objects::nonNull).toList()));
        }
        return functions;
    }

    /** Function bodies and the targets of computed jumps, for other engines. */
    static Object seeds(Session session, Request request) {
        Listing listing = session.program.getListing();
        List<Object> functions = new ArrayList<>();
        for (Function function : ownFunctions(session)) {
            Instruction first = listing.getInstructionAt(function.getEntryPoint());
            List<Object> ranges = new ArrayList<>();
            for (AddressRange range : function.getBody()) {
                long start = Long.parseUnsignedLong(
                        session.show(range.getMinAddress()).substring(2), 16);
                ranges.add(List.of(
                        session.show(range.getMinAddress()), "0x" + Long.toHexString(start + range.getLength())));
            }
            if (first != null) {
                functions.add(Fields.of(
                        "address",
                        session.show(first.getAddress()),
                        "ranges",
                        ranges,
                        "thumb",
                        Seeds.isThumb(first),
                        "no_return",
                        function.hasNoReturn()));
            }
        }
        List<Object> jumps = new ArrayList<>();
        for (Instruction instruction : listing.getInstructions(true)) {
            if (instruction.getFlowType().isComputed()
                    && instruction.getFlowType().isJump()) {
                var flows =
                        Stream.of(instruction.getFlows()).filter(target -> listing.getInstructionAt(target) != null);
                List<String> targets = flows.map(session::show).toList();
                if (!targets.isEmpty()) {
                    jumps.add(Fields.of("from", session.show(instruction.getAddress()), "targets", targets));
                }
            }
        }
        return Fields.of("functions", functions, "jumps", jumps);
    }

    static Object strings(Session session, Request request) {
        List<Object> strings = new ArrayList<>();
        for (Data data : DefinedStringIterator.forProgram(session.program)) {
            String text = StringDataInstance.getStringDataInstance(data).getStringValue();
            if (data.getAddress().isLoadedMemoryAddress() && text != null && !text.isEmpty()) {
                int references = session.program.getReferenceManager().getReferenceCountTo(data.getAddress());
                strings.add(
                        Fields.of("address", session.show(data.getAddress()), "text", text, "references", references));
            }
        }
        return strings;
    }

    static Object symbols(Session session, Request request) {
        SymbolTable table = session.program.getSymbolTable();
        List<Object> symbols = new ArrayList<>();
        switch (request.text("kind")) {
            case "imports" -> table.getExternalSymbols().forEach(symbol -> symbols.add(describe(session, symbol)));
            case "exports" ->
                table.getExternalEntryPointIterator().forEach(address -> {
                    Symbol symbol = table.getPrimarySymbol(address);
                    if (symbol != null) {
                        symbols.add(describe(session, symbol));
                    }
                });
            case "blocks" -> symbols.addAll(blocks(session));
            default ->
                table.getSymbolIterator().forEach(symbol -> {
                    if (symbol.getAddress().isLoadedMemoryAddress()) {
                        symbols.add(describe(session, symbol));
                    }
                });
        }
        return symbols;
    }

    static List<Object> blocks(Session session) {
        List<Object> blocks = new ArrayList<>();
        for (MemoryBlock block : session.program.getMemory().getBlocks()) {
            String access =
                    (block.isRead() ? "r" : "-") + (block.isWrite() ? "w" : "-") + (block.isExecute() ? "x" : "-");
            if (block.isLoaded()) {
                blocks.add(Fields.of(
                        "address",
                        session.show(block.getStart()),
                        "name",
                        block.getName(),
                        "kind",
                        access,
                        "size",
                        block.getSize()));
            }
        }
        return blocks;
    }

    private static Object describe(Session session, Symbol symbol) {
        Address address = location(session, symbol);
        return Fields.of(
                "address", session.addresses.canShow(address) ? session.show(address) : null,
                "name", session.name(symbol),
                "kind", symbol.getSymbolType().toString().toLowerCase(Locale.ROOT));
    }

    /** An import and all its stubs share a name, and one location. */
    private static Address location(Session session, Symbol symbol) {
        if (symbol.getObject() instanceof Function stub && stub.isThunk()) {
            Function target = stub.getThunkedFunction(true);
            if (target.isExternal() && target.getName().equals(stub.getName())) {
                return References.location(target);
            }
        }
        return References.location(session.program, symbol.getAddress());
    }

    /** Without the stand-ins for imports, which lie outside the file. */
    private static List<Function> ownFunctions(Session session) {
        List<Function> functions = new ArrayList<>();
        session.program.getFunctionManager().getFunctions(true).forEach(functions::add);
        functions.removeIf(function -> session.program.getMemory().isExternalBlockAddress(function.getEntryPoint()));
        return functions;
    }
}
