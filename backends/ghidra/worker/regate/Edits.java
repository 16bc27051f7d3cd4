package regate;

import ghidra.app.cmd.function.CreateFunctionCmd;
import ghidra.program.model.address.Address;
import ghidra.program.model.address.AddressSet;
import ghidra.program.model.data.DataType;
import ghidra.program.model.listing.Bookmark;
import ghidra.program.model.listing.BookmarkType;
import ghidra.program.model.listing.CodeUnit;
import ghidra.program.model.listing.CommentType;
import ghidra.program.model.listing.Data;
import ghidra.program.model.listing.Function;
import ghidra.program.model.listing.Instruction;
import ghidra.program.model.listing.Listing;
import ghidra.program.model.listing.Program;
import ghidra.program.model.util.CodeUnitInsertionException;
import ghidra.util.task.TaskMonitor;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;

/** Applies one entry of the notebook, returning what it replaced, and reverts it given that. */
final class Edits {
    private final Session session;
    private final Program program;
    private final Listing listing;
    private final Imports imports;
    private final TaskMonitor monitor;

    Edits(Session session, TaskMonitor monitor) {
        this.session = session;
        this.monitor = monitor;
        program = session.program;
        listing = program.getListing();
        imports = new Imports(program);
    }

    Fields apply(Fields entry) throws Exception {
        Address address = locate(entry);
        switch (entry.text("kind")) {
            case "name":
                return Names.rename(program, address, entry.text("name"));
            case "comment":
                // The decompiler shows this type of comment wherever it is.
                Fields comment = Fields.record("text", listing.getComment(CommentType.PRE, address));
                listing.setComment(address, CommentType.PRE, entry.text("text"));
                return comment;
            case "tag":
                Bookmark bookmark = bookmark(address, entry);
                Fields tag = Fields.record("text", bookmark == null ? null : bookmark.getComment());
                program.getBookmarkManager()
                        .setBookmark(address, BookmarkType.NOTE, entry.text("tag"), entry.text("text"));
                return tag;
            case "function":
                return setFunction(address, entry.flag("defined"), entry.flag("thumb"));
            case "prototype":
                var signature = Types.within(program, entry).signature(entry.object("signature"));
                Fields function = setFunction(address, true, false);
                Signatures.apply(listing.getFunctionAt(address), signature);
                return function;
            case "data":
                DataType type = entry.has("type") ? Types.within(program, entry).build(entry.object("type")) : null;
                return setData(address, type, entry.number("size"));
            default:
                return setBytes(address, entry.bytes("bytes"));
        }
    }

    void revert(Fields entry, Fields before) throws Exception {
        Address address = locate(entry);
        switch (entry.text("kind")) {
            case "name" -> Names.restore(program, address, before);
            case "comment" -> listing.setComment(address, CommentType.PRE, before.text("text"));
            case "tag" -> {
                Bookmark bookmark = bookmark(address, entry);
                if (bookmark != null && before.has("text")) {
                    bookmark.set(entry.text("tag"), before.text("text"));
                } else if (bookmark != null) {
                    program.getBookmarkManager().removeBookmark(bookmark);
                }
            }
            case "function", "prototype" -> {
                setFunction(address, before.has("signature"), false);
                if (before.has("signature")) {
                    Signatures.restore(listing.getFunctionAt(address), before.object("signature"));
                }
            }
            case "data" -> {
                listing.clearCodeUnits(address, address.add(Math.max(entry.number("size"), 1) - 1), false);
                restoreUnits(before.objects("units"));
            }
            default -> setBytes(address, before.bytes("bytes"));
        }
    }

    /** The prototype of an import belongs to Ghidra's external function, which its stubs follow. */
    private Address locate(Fields entry) {
        if (!entry.has("import")) {
            return session.address(entry);
        }
        Function imported = imports.named(entry.text("import"));
        if (imported == null) {
            throw new Refusal("it knows no import %s", entry.text("import"));
        }
        return imported.getEntryPoint();
    }

    private Bookmark bookmark(Address address, Fields entry) {
        return program.getBookmarkManager().getBookmark(address, BookmarkType.NOTE, entry.text("tag"));
    }

    private Fields setFunction(Address entry, boolean defined, boolean thumb) throws Exception {
        Function function = listing.getFunctionAt(entry);
        Fields before = Fields.record("signature", function == null ? null : Signatures.capture(function));
        if (function != null && !defined) {
            program.getFunctionManager().removeFunction(entry);
        } else if (function == null && defined && session.preview) {
            // Its seed brings the body.
            Seeds.claim(program, entry, new AddressSet(entry));
        } else if (function == null && defined) {
            if (listing.getInstructionAt(entry) == null) {
                listing.clearCodeUnits(entry, entry, false);
                Seeds.chooseMode(program, entry, thumb);
                Seeds.disassemble(program, entry, null, monitor);
            }
            new CreateFunctionCmd(entry).applyTo(program, monitor);
        }
        if (defined && listing.getFunctionAt(entry) == null) {
            throw new Refusal("it can make no function there");
        }
        return before;
    }

    private Fields setData(Address address, DataType type, long size) throws Exception {
        List<Fields> units = clear(address, size);
        try {
            if (type != null) {
                listing.createData(address, type);
            }
        } catch (CodeUnitInsertionException refused) {
            restoreUnits(units);
            throw refused;
        }
        return Fields.record("units", units.stream().map(unit -> unit.json).toList());
    }

    private Fields setBytes(Address address, byte[] bytes) throws Exception {
        byte[] before = new byte[bytes.length];
        program.getMemory().getBytes(address, before);
        Function function = session.functionContaining(address);
        List<Fields> units = clear(address, bytes.length);
        program.getMemory().setBytes(address, bytes);
        restoreUnits(units);
        if (function != null && !session.preview) {
            CreateFunctionCmd.fixupFunctionBody(program, function, monitor);
        }
        return Fields.record("bytes", HexFormat.of().formatHex(before));
    }

    /** Undefines a range, and returns the instructions and data that were there. */
    private List<Fields> clear(Address start, long size) {
        Address end = start.add(Math.max(size, 1) - 1);
        CodeUnit first = listing.getCodeUnitContaining(start);
        List<Fields> units = new ArrayList<>();
        for (CodeUnit unit :
                listing.getCodeUnits(new AddressSet(first == null ? start : first.getAddress(), end), true)) {
            String address = session.show(unit.getAddress());
            if (unit instanceof Instruction instruction) {
                units.add(Fields.record("address", address, "thumb", Seeds.isThumb(instruction)));
            } else if (unit instanceof Data data && data.isDefined()) {
                long type = program.getDataTypeManager().getResolvedID(data.getDataType());
                units.add(Fields.record("address", address, "type", type, "size", data.getLength()));
            }
        }
        listing.clearCodeUnits(start, end, false);
        return units;
    }

    private void restoreUnits(List<Fields> units) {
        for (Fields unit : units) {
            Address address = session.address(unit);
            if (!listing.isUndefined(address, address)) {
                continue;
            }
            if (!unit.has("type")) {
                Seeds.chooseMode(program, address, unit.flag("thumb"));
                Seeds.disassemble(program, address, null, monitor);
                continue;
            }
            try {
                listing.createData(address, Signatures.type(program, unit), unit.count("size"));
            } catch (CodeUnitInsertionException occupied) {
                // Later edits have put something else there.
            }
        }
    }
}
