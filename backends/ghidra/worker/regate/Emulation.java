package regate;

import ghidra.program.model.address.Address;
import ghidra.program.model.address.AddressSet;
import ghidra.program.model.lang.Register;
import ghidra.program.model.lang.RegisterValue;
import ghidra.program.model.listing.Data;
import ghidra.program.model.listing.Program;
import ghidra.program.model.mem.MemoryBlock;
import ghidra.program.model.pcode.Varnode;
import ghidra.program.model.symbol.Reference;
import ghidra.program.model.symbol.Symbol;
import java.math.BigInteger;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/** One emulated call, which can be resumed until newer ones push it out. */
final class Emulation {
    private static final int MOST_KEPT = 8;
    private static final int LIBRARY_ARGUMENTS = 4;
    /** Some processors add a little to the return address. */
    private static final int LANDING_SIZE = 8;

    private static final LinkedHashMap<String, Emulation> KEPT = new LinkedHashMap<>(16, 1, true);

    private final Machine machine;
    private final Addresses addresses;
    private final Convention convention;
    private final Convention library;
    private final AddressSet landing;
    private final Map<Address, String> imports = new HashMap<>();
    private final Map<Address, Integer> buffers = new LinkedHashMap<>();
    private final Map<Register, BigInteger> reported = new HashMap<>();
    private long steps;
    private String fault;

    private Emulation(Session session, Request request) throws Exception {
        Program program = session.program;
        Address entry = session.address(request);
        addresses = session.addresses;
        machine = new Machine(session, entry);
        changedRegisters(List.of());
        List<BigInteger> values = new ArrayList<>();
        for (Fields argument : request.objects("arguments")) {
            values.add(
                    argument.has("bytes") ? place(argument.bytes("bytes")) : new BigInteger(argument.text("integer")));
        }
        convention = Convention.of(program, program.getFunctionManager().getFunctionAt(entry), values);
        library = Convention.ofLibrary(program, LIBRARY_ARGUMENTS);
        // The ABIs that push a return address want the stack aligned before they do.
        machine.set(
                machine.stackPointer,
                machine.get(machine.stackPointer).subtract(BigInteger.valueOf(convention.stackShift())));
        for (int i = 0; i < values.size(); i++) {
            if (convention.arguments().get(i).length == 0) {
                throw new Refusal(
                        "The calling convention has no place for argument %d. Pass it in `registers`.", i + 1);
            }
            machine.set(values.get(i), convention.arguments().get(i));
        }
        Address exit = code(machine.allocate(LANDING_SIZE).getOffset());
        landing = new AddressSet(exit, exit.add(LANDING_SIZE));
        machine.set(BigInteger.valueOf(exit.getAddressableWordOffset()), convention.returnAddress());
        if (program.getRegister("t9") != null) {
            // MIPS code finds its globals from here.
            machine.set(program.getRegister("t9"), entry.getOffsetAsBigInteger());
        }
        trapImports(program);
    }

    static Object start(Session session, Request request) throws Exception {
        Emulation emulation = new Emulation(session, request);
        synchronized (KEPT) {
            KEPT.put(request.text("session"), emulation);
            if (KEPT.size() > MOST_KEPT) {
                KEPT.pollFirstEntry();
            }
        }
        return emulation.advance(request);
    }

    static Object resume(Request request) {
        Emulation emulation;
        synchronized (KEPT) {
            emulation = KEPT.get(request.text("session"));
        }
        if (emulation == null) {
            throw new Refusal(
                    "There is no emulation %s: the last %d are kept, until Ghidra stops. Start again with `at`.",
                    request.text("session"), MOST_KEPT);
        }
        return emulation.advance(request);
    }

    private BigInteger place(byte[] bytes) {
        Address address = machine.allocate(bytes.length);
        machine.write(address, bytes);
        buffers.put(address, bytes.length);
        return address.getOffsetAsBigInteger();
    }

    /** An ELF's imports have stand-in addresses. Other formats leave their slots for us to fill. */
    private void trapImports(Program program) {
        MemoryBlock standIns = program.getMemory().getBlock(MemoryBlock.EXTERNAL_BLOCK_NAME);
        if (standIns != null) {
            for (Symbol symbol : program.getSymbolTable()
                    .getPrimarySymbolIterator(new AddressSet(standIns.getAddressRange()), true)) {
                imports.put(symbol.getAddress(), symbol.getName());
            }
        }
        for (Reference reference : program.getReferenceManager().getExternalReferences()) {
            Data slot = program.getListing().getDefinedDataAt(reference.getFromAddress());
            if (slot != null && slot.isPointer() && !imports.containsKey(slot.getValue())) {
                Address trap = machine.allocate(1);
                imports.put(
                        trap,
                        program.getSymbolTable()
                                .getPrimarySymbol(reference.getToAddress())
                                .getName());
                machine.set(trap.getOffsetAsBigInteger(), new Varnode(slot.getAddress(), slot.getLength()));
            }
        }
    }

    private synchronized Object advance(Request request) {
        for (Fields change : request.objects("set")) {
            machine.set(register(change.text("register")), new BigInteger(change.text("integer")));
        }
        if (request.has("returns")) {
            if (!imports.containsKey(machine.thread.getCounter())) {
                throw new Refusal("`returns` answers a call to an import, and the emulation is not stopped at one.");
            }
            leaveImport(new BigInteger(request.text("returns")));
        }
        var clock = request.startClock();
        String stop = fault != null ? "fault" : run(request);
        clock.cancel(false);
        Address counter = machine.thread.getCounter();
        var last = machine.lastInstruction;
        return Fields.of(
                "stop",
                stop,
                "detail",
                stop.equals("import") ? imports.get(counter) : fault,
                "pc",
                addresses.show(counter),
                "steps",
                steps,
                "last",
                last == null ? null : addresses.show(last.getAddress()) + " " + last,
                "result",
                stop.equals("returned") && convention.result().length > 0
                        ? hex(machine.get(convention.result()))
                        : null,
                "arguments",
                stop.equals("import")
                        ? libraryArguments().stream().map(Emulation::hex).toList()
                        : null,
                "registers",
                changedRegisters(request.texts("registers")),
                "buffers",
                buffers.entrySet().stream()
                        .map(buffer -> dump(buffer.getKey(), buffer.getValue()))
                        .toList(),
                "memory",
                request.objects("read").stream()
                        .map(range -> dump(locate(range), range.count("size")))
                        .toList(),
                "strays",
                machine.strays);
    }

    private String run(Request request) {
        List<Address> breakpoints =
                request.texts("until").stream().map(addresses::parse).toList();
        for (long taken = 0, limit = request.number("steps"); ; taken++, steps++) {
            Address counter = machine.thread.getCounter();
            if (landing.contains(counter)) {
                return "returned";
            }
            if (taken > 0 && breakpoints.contains(counter)) {
                return "until";
            }
            if (taken == limit && !(taken == 0 && imports.containsKey(counter))) {
                return "steps";
            }
            if (request.monitor.isCancelled()) {
                return "time";
            }
            try {
                if (!imports.containsKey(counter)) {
                    machine.thread.stepInstruction();
                    continue;
                }
                BigInteger result = limit == 0 ? null : Library.call(machine, imports.get(counter), libraryArguments());
                if (result == null) {
                    return "import";
                }
                leaveImport(result);
            } catch (RuntimeException failure) {
                fault = String.valueOf(failure.getMessage());
                return "fault";
            }
        }
    }

    private List<BigInteger> libraryArguments() {
        return library.arguments().stream().map(machine::get).toList();
    }

    private void leaveImport(BigInteger result) {
        long target = machine.get(library.returnAddress()).longValue();
        machine.set(result, library.result());
        machine.set(
                machine.stackPointer, machine.get(machine.stackPointer).add(BigInteger.valueOf(library.stackShift())));
        Register mode = machine.thread.getLanguage().getRegister("TMode");
        if (mode != null) {
            machine.thread.overrideContext(new RegisterValue(mode, BigInteger.valueOf(target & 1)));
            target &= ~1L;
        }
        machine.thread.overrideCounter(code(target));
    }

    /** Those asked for, and those that changed since the last answer. */
    private Map<String, String> changedRegisters(List<String> wanted) {
        Map<String, String> values = new LinkedHashMap<>();
        wanted.stream()
                .map(this::register)
                .forEach(register -> values.put(register.getName(), hex(machine.get(register))));
        for (Register register : machine.thread.getLanguage().getRegisters()) {
            boolean plain = register.isBaseRegister() && !register.isHidden() && !register.isProcessorContext();
            if (plain && register.getAddress().isRegisterAddress() && register.getMinimumByteSize() <= 8) {
                BigInteger value = machine.get(register);
                BigInteger before = reported.put(register, value);
                if (!value.equals(before == null ? BigInteger.ZERO : before)) {
                    values.put(register.getName(), hex(value));
                }
            }
        }
        return values;
    }

    private Register register(String name) {
        for (String spelling : List.of(name, name.toUpperCase(Locale.ROOT), name.toLowerCase(Locale.ROOT))) {
            Register register = machine.thread.getLanguage().getRegister(spelling);
            if (register != null) {
                return register;
            }
        }
        throw new Refusal("%s has no register %s.", machine.thread.getLanguage().getProcessor(), name);
    }

    private Address locate(Fields range) {
        return range.has("register")
                ? machine.pointer(machine.get(register(range.text("register"))))
                : addresses.parse(range.text("address"));
    }

    private Address code(long offset) {
        return machine.thread.getLanguage().getDefaultSpace().getTruncatedAddress(offset, true);
    }

    private Object dump(Address address, int size) {
        return Fields.of(
                "address", addresses.show(address), "bytes", HexFormat.of().formatHex(machine.read(address, size)));
    }

    private static String hex(BigInteger value) {
        return "0x" + value.toString(16);
    }
}
