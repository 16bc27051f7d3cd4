/* Functions that lean on floats and on the C library. `main` prints what they give for real. */
#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#define KEEP __attribute__((noinline, noipa))

const char *volatile spelled = " -0x7fZebra 42";
volatile double measures[] = {2.5, -3.5, 1e-3, 7.75, 123456.789};

KEEP void floats(void) {
    for (int index = 0; index < 5; index++) {
        double wide = measures[index];
        float narrow = (float)wide * 1.25f + index;
        printf("%d %d %d %d\n", (int)wide, (int)(narrow * 64), wide < narrow, (int)(sqrt(fabs(wide)) * 1000 / 7));
    }
}

KEEP double mean(int count, double total, float extra) { return (total + extra) / count; }

KEEP void library(void) {
    char text[64], *end;
    wchar_t wide[16];
    srand(3000000000u);
    for (int turn = 0; turn < 40; turn++) printf("%x ", rand() % 4096);
    long number = strtol(spelled, &end, 0);
    printf("%ld|%+05d|%-6.3s|%#x|%#o|%*d|%.4d|%hhd|%5c|%%\n", number, 42, end, 255, 8, 4, -7, -12, 200, 'c');
    for (const char *letter = spelled; *letter; letter++)
        printf("%c%d%d%d", toupper(*letter), !!isalpha(*letter), !!isspace(*letter), !!ispunct(*letter));
    wcscat(wcscpy(wide, L"wide"), L" text");
    snprintf(text, 12, "%ls/%d", wcschr(wide, L'd'), atoi(strrchr(spelled, ' ')) * 1000);
    printf("\n%s %zu\n", text, wcslen(wide));
}

KEEP int second_length(int count, char **words) { return count + strlen(words[1]); }

int main(int argc, char **argv) {
    argc > 1 ? floats() : library();
    return 0;
}
