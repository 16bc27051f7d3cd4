package regate;

import ghidra.program.model.address.Address;
import ghidra.program.model.address.AddressRange;
import ghidra.program.model.listing.Data;
import ghidra.program.model.listing.Instruction;
import ghidra.program.model.mem.Memory;
import ghidra.program.model.mem.MemoryBlock;
import ghidra.program.model.scalar.Scalar;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Locale;

/** Reading and searching memory. */
final class Bytes {
    private static final int PIECE_BYTES = 1 << 20;

    private Bytes() {}

    /** At most `size` bytes: it stops where initialised memory does. */
    static Object read(Session session, Request request) throws Exception {
        Address address = session.address(request);
        Memory memory = session.program.getMemory();
        MemoryBlock block = memory.getBlock(address);
        if (block == null || !block.isInitialized()) {
            String where = block == null
                    ? "is not in memory"
                    : "is in " + block.getName() + ", which has no bytes in the file";
            throw new Refusal("%s %s. ghidra__symbols with kind=blocks lists memory.", session.show(address), where);
        }
        byte[] bytes = new byte[request.count("size")];
        int length = memory.getBytes(address, bytes);
        Data data = session.program.getListing().getDefinedDataAt(address);
        return Fields.of(
                "address", session.show(address),
                "label", session.describe(address),
                "data",
                        data == null
                                ? null
                                : (data.getDataType().getDisplayName() + " " + data.getDefaultValueRepresentation())
                                        .strip(),
                "bytes", HexFormat.of().formatHex(bytes, 0, length));
    }

    /** Masked bytes, or instructions by their text or an operand's value. Stops after `most` matches. */
    static Object search(Session session, Request request) throws Exception {
        if (request.has("bytes")) {
            return searchBytes(session, request);
        }
        List<Object> matches = new ArrayList<>();
        int most = request.count("most");
        String text = request.has("instruction") ? squeeze(request.text("instruction")) : null;
        long value = text == null ? request.hex("value") : 0;
        for (Instruction instruction : session.program.getListing().getInstructions(true)) {
            if (matches.size() == most || request.monitor.isCancelled()) {
                break;
            }
            if (text == null
                    ? hasOperand(instruction, value)
                    : squeeze(instruction.toString()).contains(text)) {
                matches.add(match(session, instruction.getAddress()));
            }
        }
        return matches;
    }

    /** In pieces, because Ghidra's own search asks its database for each byte. */
    private static Object searchBytes(Session session, Request request) throws Exception {
        Memory memory = session.program.getMemory();
        byte[] bytes = request.bytes("bytes");
        byte[] mask = request.bytes("mask");
        byte[] piece = new byte[PIECE_BYTES + bytes.length - 1];
        List<Object> matches = new ArrayList<>();
        for (AddressRange range : memory.getLoadedAndInitializedAddressSet()) {
            for (long offset = 0; offset < range.getLength(); offset += PIECE_BYTES) {
                request.monitor.checkCancelled();
                Address start = range.getMinAddress().add(offset);
                int length = memory.getBytes(start, piece, 0, (int) Math.min(piece.length, range.getLength() - offset));
                for (int at = 0; at + bytes.length <= length; at++) {
                    int same = 0;
                    while (same < bytes.length && ((piece[at + same] ^ bytes[same]) & mask[same]) == 0) {
                        same++;
                    }
                    if (same == bytes.length) {
                        matches.add(match(session, start.add(at)));
                        if (matches.size() == request.count("most")) {
                            return matches;
                        }
                    }
                }
            }
        }
        return matches;
    }

    private static Object match(Session session, Address address) {
        Instruction instruction = session.program.getListing().getInstructionContaining(address);
        String name = session.describe(address);
        return Fields.of(
                "address", session.show(address),
                "place",
                        name != null
                                ? name
                                : session.program.getMemory().getBlock(address).getName(),
                "instruction", instruction == null ? null : instruction.toString());
    }

    private static boolean hasOperand(Instruction instruction, long value) {
        for (int i = 0; i < instruction.getNumOperands(); i++) {
            if (Arrays.stream(instruction.getOpObjects(i)).anyMatch(part -> isValue(part, value))) {
                return true;
            }
        }
        return false;
    }

    private static boolean isValue(Object part, long value) {
        if (part instanceof Scalar scalar) {
            return scalar.getUnsignedValue() == value || scalar.getSignedValue() == value;
        }
        return part instanceof Address address && address.getOffset() == value;
    }

    private static String squeeze(String text) {
        return text.replace(" ", "").toLowerCase(Locale.ROOT);
    }
}
