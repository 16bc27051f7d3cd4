package regate;

import ghidra.program.model.address.Address;
import ghidra.program.model.listing.Program;
import ghidra.program.model.symbol.SourceType;
import ghidra.program.model.symbol.Symbol;
import java.util.regex.MatchResult;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Respells the names that Ghidra makes up as the other engines have them. The program is not changed. */
final class Spelling {
    private static final Pattern MADE_UP = Pattern.compile("\\b(?:(FUN_|SUB_|func_0x)|(thunk_FUN_)|(LAB_)"
            + "|_?(?:DAT|UNK|PTR|BYTE|WORD|DWORD|QWORD|PTR_(?:DAT|FUN|LAB))_)(\\p{XDigit}{4,16})\\b");

    private final Program program;
    private final Addresses addresses;

    Spelling(Program program, Addresses addresses) {
        this.program = program;
        this.addresses = addresses;
    }

    /** `text` must hold no string literal. */
    String of(String text) {
        return MADE_UP.matcher(text).replaceAll(found -> Matcher.quoteReplacement(respell(found)));
    }

    private String respell(MatchResult found) {
        Address address = program.getAddressFactory().getAddress(found.group(4));
        if (address == null || isGiven(found.group())) {
            return found.group();
        }
        String prefix = found.group(1) != null
                ? "sub_"
                : found.group(2) != null ? "j_sub_" : found.group(3) != null ? "loc_" : "data_";
        return prefix + addresses.show(address).substring(2);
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
