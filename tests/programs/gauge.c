/* Small functions whose control flow, dependencies and value ranges are plain from the source. */
#include <stdio.h>

struct reading {
    char unit;
    int level;
    long total;
};

int calibration = 7;

int scale(int raw) { return raw * 1234 + calibration; }

long add_reading(struct reading *reading) { return reading->total + reading->level; }

int bucket(unsigned raw) {
    int low = raw & 15;
    int shifted = low + 100;
    return shifted;
}

int count_to_ten(void) {
    int last = 0;
    for (int step = 0; step < 10; step++)
        last = step;
    return last;
}

int mix(int wanted, int unrelated) {
    int kept = wanted * 0x1111;
    calibration = unrelated ^ 0x2222;
    if (unrelated > 0x4444)
        kept += 0x3333;
    return kept;
}

int describe(int code) {
    switch (code) {
    case 3: return puts("three");
    case 4: return scale(code);
    case 5: return printf("five %d\n", calibration);
    case 6: return bucket(code);
    case 7: return count_to_ten();
    case 9: return putchar('9');
    default: return -1;
    }
}

/* `putc_unlocked` turns into this call, for which angr has no prototype. */
#ifdef __GLIBC__
int flush_letter(FILE *file) { return __overflow(file, 0x77); }
#endif

/* Only running it, or another engine's word, tells where this jump leads. */
volatile long leap;

int hop(void) {
    char *base = &&near;
    goto *(base + leap);
near:
    __asm__ volatile("hop_near:");
    return 0x5151;
far:
    __asm__ volatile("hop_far:");
    leap = &&far - &&near;
    return 0x6262;
}

int main(int argc, char **argv) {
    struct reading reading = {argv[0][0], scale(argc), mix(argc, 2)};
    printf("gauge %ld\n", add_reading(&reading));
    return describe(argc) < 0;
}
