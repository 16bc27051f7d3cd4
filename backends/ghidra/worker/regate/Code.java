package regate;

import ghidra.app.util.PseudoDisassembler;
import ghidra.program.model.address.Address;
import ghidra.program.model.block.BasicBlockModel;
import ghidra.program.model.block.CodeBlock;
import ghidra.program.model.lang.Register;
import ghidra.program.model.listing.CodeUnitFormat;
import ghidra.program.model.listing.CodeUnitFormatOptions;
import ghidra.program.model.listing.CommentType;
import ghidra.program.model.listing.Data;
import ghidra.program.model.listing.Function;
import ghidra.program.model.listing.Instruction;
import ghidra.program.model.listing.Listing;
import ghidra.program.model.pcode.PcodeOp;
import ghidra.program.model.pcode.Varnode;
import ghidra.program.model.symbol.Reference;
import ghidra.program.model.symbol.Symbol;
import ghidra.util.exception.UsrException;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Objects;
import java.util.StringJoiner;

/** Instructions, their p-code, and basic blocks. */
final class Code {
    private static final int INSTRUCTIONS_OUTSIDE_FUNCTIONS = 32;

    private Code() {}

    static Object instructions(Session session, Request request) throws Exception {
        var format = new CodeUnitFormat(
                CodeUnitFormatOptions.ShowBlockName.NEVER, CodeUnitFormatOptions.ShowNamespace.NEVER);
        List<Object> rows = new ArrayList<>();
        for (Instruction instruction : select(session, request)) {
            Address address = instruction.getAddress();
            Symbol label = session.program.getSymbolTable().getPrimarySymbol(address);
            rows.add(Fields.of(
                    "address", session.show(address),
                    "text", session.spelling.of(format.getRepresentationString(instruction)),
                    "bytes", HexFormat.of().formatHex(instruction.getBytes()),
                    "label", label == null ? null : session.spelling.of(label.getName()),
                    "comment", comment(session, address)));
        }
        return rows;
    }

    /** What each instruction does, before the decompiler simplifies it. */
    static Object pcode(Session session, Request request) {
        StringJoiner code = new StringJoiner("\n");
        for (Instruction instruction : select(session, request)) {
            code.add(session.show(instruction.getAddress()) + " " + instruction);
            for (PcodeOp operation : instruction.getPcode()) {
                code.add("  " + format(session, operation));
            }
        }
        String name = Objects.requireNonNullElse(session.describe(session.address(request)), "");
        return Fields.of("address", request.text("address"), "name", name, "code", code.toString());
    }

    static Object blocks(Session session, Request request) throws Exception {
        Function function = session.function(request);
        List<Object> blocks = new ArrayList<>();
        for (CodeBlock block :
                new BasicBlockModel(session.program).getCodeBlocksContaining(function.getBody(), request.monitor)) {
            List<Object> successors = new ArrayList<>();
            for (var edges = block.getDestinations(request.monitor); edges.hasNext(); ) {
                var edge = edges.next();
                if (!edge.getFlowType().isCall() && function.getBody().contains(edge.getDestinationAddress())) {
                    successors.add(session.show(edge.getDestinationAddress()));
                }
            }
            blocks.add(Fields.of(
                    "address", session.show(block.getFirstStartAddress()),
                    "size", block.getNumAddresses(),
                    "successors", successors));
        }
        return blocks;
    }

    /** Such as `RAX = INT_ADD RAX, 0x1:8`. */
    static String format(Session session, PcodeOp operation) {
        String output = operation.getOutput() == null ? "" : format(session, operation.getOutput()) + " = ";
        StringJoiner text = new StringJoiner(", ", output + operation.getMnemonic() + " ", "");
        for (int i = 0; i < operation.getNumInputs(); i++) {
            Varnode input = operation.getInput(i);
            int opcode = i == 0 ? operation.getOpcode() : PcodeOp.COPY;
            text.add(
                    switch (opcode) {
                        case PcodeOp.LOAD, PcodeOp.STORE ->
                            session.program
                                    .getAddressFactory()
                                    .getAddressSpace((int) input.getOffset())
                                    .getName();
                        case PcodeOp.CALLOTHER ->
                            session.program.getLanguage().getUserDefinedOpName((int) input.getOffset());
                        default -> format(session, input);
                    });
        }
        return text.toString().strip();
    }

    private static String format(Session session, Varnode varnode) {
        Register register = varnode.isRegister() ? session.program.getRegister(varnode) : null;
        // In SSA form, the defining operation tells apart the values of one location.
        String version = varnode.getDef() == null
                ? ""
                : "#" + varnode.getDef().getSeqnum().getTime();
        if (register != null && register.getMinimumByteSize() == varnode.getSize()) {
            return register.getName() + version;
        }
        String place;
        if (varnode.isConstant() || varnode.isUnique()) {
            place = (varnode.isConstant() ? "0x" : "$U") + Long.toHexString(varnode.getOffset());
        } else if (varnode.isAddress()) {
            place = "*[" + session.show(varnode.getAddress()) + "]";
        } else {
            place = varnode.getAddress().toString(true);
        }
        return place + ":" + varnode.getSize() + version;
    }

    /** The function that starts at the address, the rest of the one that holds it, or a run of instructions. */
    private static List<Instruction> select(Session session, Request request) {
        Address start = session.address(request);
        Function function = session.functionContaining(start);
        List<Instruction> instructions = new ArrayList<>();
        if (function != null && !request.has("count")) {
            session.program
                    .getListing()
                    .getInstructions(function.getBody(), true)
                    .forEach(instructions::add);
            if (!start.equals(function.getEntryPoint())) {
                instructions.removeIf(instruction -> instruction.getMaxAddress().compareTo(start) < 0);
            }
        } else {
            instructions =
                    run(session, start, request.has("count") ? request.count("count") : INSTRUCTIONS_OUTSIDE_FUNCTIONS);
        }
        if (instructions.isEmpty()) {
            throw new Refusal(
                    "Ghidra decodes no instruction at %s. ghidra__read shows the bytes.", session.show(start));
        }
        return instructions;
    }

    /** Decodes without changing the program where analysis found no code. */
    private static List<Instruction> run(Session session, Address start, int count) {
        List<Instruction> instructions = new ArrayList<>();
        PseudoDisassembler decoder = new PseudoDisassembler(session.program);
        var code = session.program.getMemory().getAllInitializedAddressSet();
        try {
            for (Address next = start; next != null && code.contains(next) && instructions.size() < count; ) {
                Instruction instruction = session.program.getListing().getInstructionAt(next);
                if (instruction == null && (instruction = decoder.disassemble(next)) == null) {
                    break;
                }
                instructions.add(instruction);
                next = instruction.getMaxAddress().next();
            }
        } catch (UsrException undecodable) {
            // The run ends here.
        }
        return instructions;
    }

    private static String comment(Session session, Address address) {
        Listing listing = session.program.getListing();
        StringJoiner parts = new StringJoiner("; ");
        for (CommentType type : List.of(CommentType.PRE, CommentType.EOL)) {
            String comment = listing.getComment(type, address);
            if (comment != null) {
                parts.add(comment);
            }
        }
        for (Reference reference : session.program.getReferenceManager().getReferencesFrom(address)) {
            Data data = reference.isMemoryReference() ? listing.getDefinedDataAt(reference.getToAddress()) : null;
            if (data != null && data.hasStringValue()) {
                parts.add(data.getDefaultValueRepresentation());
            }
        }
        return parts.length() == 0 ? null : parts.toString();
    }
}
