package regate;

import ghidra.program.model.address.Address;
import ghidra.program.model.listing.Function;
import ghidra.program.model.listing.Program;
import ghidra.program.model.symbol.Symbol;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;

/** One open program. */
final class Session implements AutoCloseable {
    final Program program;
    /** Not analysed, or not to the end. */
    final boolean preview;

    final Long ownBase;
    final Addresses addresses;
    final Spelling spelling;
    final Overlay overlay;
    final Decompilers decompilers;
    final ReadWriteLock lock = new ReentrantReadWriteLock();

    Session(Program program, boolean preview, Long ownBase) {
        this.program = program;
        this.preview = preview;
        this.ownBase = ownBase;
        addresses = new Addresses(program, ownBase);
        spelling = new Spelling(program, addresses);
        overlay = new Overlay(program);
        decompilers = new Decompilers(program);
    }

    Address address(Fields fields) {
        return addresses.parse(fields.text("address"));
    }

    String show(Address address) {
        return addresses.show(address);
    }

    Function functionContaining(Address address) {
        return program.getFunctionManager().getFunctionContaining(address);
    }

    /** The function that a request is about. */
    Function function(Fields fields) {
        Function function = functionContaining(address(fields));
        if (function == null) {
            throw new Refusal(
                    "Ghidra has no function at %s. See ghidra__functions, or define one with native__annotate.",
                    fields.text("address"));
        }
        return function;
    }

    /** The symbol at an address, else its place in a function, else null. */
    String describe(Address address) {
        Function function = functionContaining(address);
        if (function != null && !function.getEntryPoint().equals(address)) {
            long distance = address.subtract(function.getEntryPoint());
            return "%s%s0x%x".formatted(name(function), distance < 0 ? "-" : "+", Math.abs(distance));
        }
        Symbol symbol = program.getSymbolTable().getPrimarySymbol(address);
        return symbol == null ? null : name(symbol);
    }

    String name(Function function) {
        return name(function.getSymbol());
    }

    /** With its namespaces, less the one that Ghidra gives to imports of no known library. */
    String name(Symbol symbol) {
        return spelling.of(symbol.getName(true).replace("<EXTERNAL>::", ""));
    }

    @Override
    public void close() {
        lock.writeLock().lock();
        try {
            decompilers.close();
            program.release(Storage.CONSUMER);
        } finally {
            lock.writeLock().unlock();
        }
    }
}
