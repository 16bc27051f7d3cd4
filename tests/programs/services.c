/* Functions that lean on floats and on the C library. `main` prints what they give for real. */
#define _GNU_SOURCE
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

KEEP void mathematics(void) {
    for (int index = 0; index < 5; index++) {
        double x = measures[index], size = fabs(x), whole, sine, cosine;
        float narrow = x;
        printf("%f|%12.3e|%-9g|%+010.2f|%#.0f|%G|%.10g|%#g|%.0e\n", x, x, x, x, x, x * 1e-7, 1 / x, x * 8, x);
        printf("%d %.12g %s %.12g %.12g\n", index, pow(size, 1.5) + log(size) * exp(-size), "and", atan2(x, 2), fmod(x, 0.75));
        sincos(x, &sine, &cosine);
        double part = modf(x, &whole);
        printf("%.12f %.12f %g %g %g %g %g %ld", sine, cosine, part, whole, floor(x), round(x), ldexp(x, -3), lround(x));
        printf(" %.5g %.5g %5f %g\n", sinf(narrow), powf(1.00001f, narrow), x / (index - index), x * 0);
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
    argc > 2 ? mathematics() : argc > 1 ? floats() : library();
    return 0;
}
