/* Branches whose two sides meet again. The first argument picks one. */
#include <stdio.h>
#include <string.h>

#define APART __attribute__((noinline))

enum { TAKE, FLIP, CHECK, END };
unsigned char bytecode[] = {TAKE, FLIP, CHECK, 'v' ^ 0x5a, TAKE, FLIP, CHECK, 'm' ^ 0x5a, END};

/* Threaded code: each handler ends in a jump of its own. */
APART int interpret(const unsigned char *code, const char *input) {
    static void *const handlers[] = {&&take, &&flip, &&check, &&end};
    unsigned char value = 0;
    int wrong = 0;
#define NEXT goto *handlers[*code++]
    NEXT;
take: value = *input++; NEXT;
flip: value ^= 0x5a; NEXT;
check: wrong |= value ^ *code++; NEXT;
end: return !wrong && !*input;
}

/* Only one side touches the page. */
volatile char far[4 << 12] = {1};
APART int paged(const char *word) {
    if (word[0] != 'p')
        far[6000] = 1;
    return !far[6000];
}
APART int paged_otherwise(const char *word) {
    if (__builtin_expect(word[0] != 'p', 0))
        far[11000] = 1;
    return !far[11000];
}

/* One side writes over a part of a value. */
volatile union {
    unsigned whole;
    unsigned char bytes[4];
} cell;
APART int overlaid(const char *word) {
    unsigned letter = (unsigned char)word[1];
    if (word[0] == 'o') {
        cell.whole = letter * 3;
        cell.bytes[2] = 0x77;
    } else {
        cell.whole = letter * 5;
    }
    return cell.bytes[2] == 0x77;
}

/* A count that is merged many times, and then cut to a byte. */
APART int counted(const char *word) {
    volatile int count = 0;
    for (int bit = 0; bit < 28; bit++)
        if (word[bit / 4] >> bit % 4 & 1)
            count++;
    return (unsigned char)count == 28;
}

/* The input picks among more places than are tried. */
char wide[1 << 16];
APART int scattered(const unsigned char *word) {
    wide[word[0] << 8 | word[1]] = 1;
    return ((volatile char *)wide)['h' << 8 | 'i'];
}

/* angr stops at an instruction that it does not know. */
#ifdef __x86_64__
APART int foreign(void) {
    puts("before");
    __asm__ volatile("serialize");
    return puts("after") + 1;
}
#endif

int main(int argc, char **argv) {
    char word[8] = "";
    printf("token: ");
    if (argc < 2 || scanf("%7s", word) != 1)
        return 2;
    int right = argv[1][0] == 't'   ? interpret(bytecode, word)
                : argv[1][0] == 'p' ? paged(word) && paged_otherwise(word)
                : argv[1][0] == 'c' ? counted(word)
                : argv[1][0] == 'o' ? overlaid(word) && !overlaid(word + 2)
                                    : scattered((unsigned char *)word);
    return puts(right ? "Solved" : "Wrong") < 0;
}
