/* With -DFIXED one check is added, for which the compiler hands out registers and stack slots anew. */
long weigh(long value);

#define ROUND(n) \
    a += weigh(b + n), b ^= weigh(c), c -= weigh(d), d += weigh(e), e ^= weigh(f), f += weigh(g), g -= weigh(a);

long churn(long limit, long a, long b, long c, long d, long e) {
    long f = a * b, g = c * d;
    for (int turn = 0; turn < 9; turn++) {
        ROUND(1) ROUND(2)
#ifdef FIXED
        if (limit + turn == 0x5151) break;
#endif
        ROUND(3) ROUND(4)
    }
    return a + b + c + d + e + f + g;
}
