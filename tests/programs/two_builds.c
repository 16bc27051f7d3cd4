/* Two builds of one program. With -DFIXED, a bound and a limit change, one function goes and one comes. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KEPT __attribute__((noinline, noipa))

#ifdef FIXED
long audit_trail[64];

KEPT long audit(long amount) {
    static int next;
    audit_trail[next++ % 64] = amount;
    return fprintf(stderr, "audit %d\n", next);
}
#endif

long balances[16];
long transfers;

KEPT int valid_account(int account) {
#ifdef FIXED
    if (account < 0 || account > 15) {
#else
    if (account < 0 || account > 16) {
#endif
        fprintf(stderr, "no account %d\n", account);
        return 0;
    }
    return 1;
}

KEPT long total(void) {
    long sum = 0;
    for (int i = 0; i < 16; i++) sum += balances[i];
    return sum;
}

struct limits { int least, most; } limits;

KEPT void set_limit(void) {
    struct limits *all = &limits;
    /* So that the store goes through a register. */
    __asm__("" : "+r"(all));
#ifdef FIXED
    all->most = 5000;
#else
    all->most = 9000;
#endif
}

KEPT int transfer(int from, int to, long amount) {
    if (!valid_account(from) || !valid_account(to)) return -1;
    balances[from] -= amount;
    balances[to] += amount;
    transfers++;
    return printf("moved %ld, total %ld\n", amount, total());
}

#ifndef FIXED
KEPT int backdoor(const char *word) { return strcmp(word, "sesame") == 0 && getenv("DEBUG") && !system("true"); }
#endif

int main(int argc, char **argv) {
    if (argc < 4) return puts("usage: ledger FROM TO AMOUNT");
    set_limit();
#ifdef FIXED
    audit(atol(argv[3]));
#else
    if (backdoor(argv[1])) return 0;
#endif
    return transfer(atoi(argv[1]), atoi(argv[2]), atol(argv[3])) < 0;
}
