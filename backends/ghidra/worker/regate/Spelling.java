package regate;

import ghidra.program.model.address.Address;
import ghidra.program.model.listing.Program;
import ghidra.program.model.symbol.SourceType;
import ghidra.program.model.symbol.Symbol;
import java.util.HashMap;
import java.util.Map;
import java.util.regex.MatchResult;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Respells the names that Ghidra makes up as the other engines have them. The program is not changed. */
final class Spelling {
    private static final Pattern MADE_UP = Pattern.compile("\\b(?:(FUN_|SUB_)|(thunk_FUN_)|(LAB_)"
            + "|_?(?:DAT|UNK|PTR|BYTE|WORD|DWORD|QWORD|PTR_(?:DAT|FUN|LAB))_|(PTR_\\w+_))(\\p{XDigit}{4,16})\\b");

    private final Program program;
    private final Addresses addresses;
    private final Map<String, String> known = new HashMap<>();

    Spelling(Program program, Addresses addresses) {
        this.program = program;
        this.addresses = addresses;
    }

    /** Takes the native engine's name for a place. It comes from the file, and must not pass for code. */
    void learn(String address, String name) {
        known.put(address, name.replaceAll("[^\\w:<>,~]", "_"));
    }

    /** `text` must hold no string literal. */
    String of(String text) {
        return MADE_UP.matcher(text).replaceAll(found -> Matcher.quoteReplacement(respell(found)));
    }

    private String respell(MatchResult found) {
        Address address = program.getAddressFactory().getAddress(found.group(5));
        if (address == null || isGiven(found.group())) {
            return found.group();
        }
        String shown = addresses.show(address);
        // A pointer that is named after its target says more than its address would.
        if (known.containsKey(shown) || found.group(4) != null) {
            return known.getOrDefault(shown, found.group());
        }
        String prefix = found.group(1) != null
                ? "sub_"
                : found.group(2) != null ? "j_sub_" : found.group(3) != null ? "loc_" : "data_";
        return prefix + shown.substring(2);
    }

    /** Whether the file or a person chose this name. */
    private boolean isGiven(String name) {
        for (Symbol symbol : program.getSymbolTable().getSymbols(name)) {
            if (symbol.getSource().isHigherPriorityThan(SourceType.ANALYSIS)) {
                return true;
            }
        }
        return false;
    }
}
