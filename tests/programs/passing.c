// Ways of handing values from one function to the next that a decompiler tends to lose.
#include <stdio.h>
#include <stdlib.h>
#ifndef _WIN32
#include <error.h>
#endif

#define APART __attribute__((noipa))

int level, marks;

APART int thrice(int n) { return 3 * n + level; }
APART int hand_on(int n) { return thrice(n + 1); }
APART double scale(double x) { return x * 1.5; }
APART double scale_twice(double x) { return scale(scale(x)) + 2; }
APART int after_dividing(int a, int b, int c) { return thrice(a / b + c) + 1; }

struct tree { struct tree *left, *right; };
APART int leaves(struct tree *tree) { return tree ? leaves(tree->left) * leaves(tree->right) + (tree->left != 0) : 1; }

int (*speak)(const char *) = puts;
APART int greets(void) { return speak("hello") + 1; }

#ifdef __i386__
APART __attribute__((regparm(2))) int in_registers(int a, int b) { return a * b + level; }
APART __attribute__((fastcall)) int fast(int a, int b) { return a - b * level; }
APART __attribute__((thiscall)) int method(int *self) { return *self + 1; }
APART int conventions(void) { return in_registers(5, 6) + fast(7, 8) + method(&marks); }
#endif

typedef struct { void *object, *count; } handle;

APART void take_over(handle *to, handle *from) {
    typedef char bytes __attribute__((vector_size(sizeof(handle)), aligned(1), may_alias));
    bytes taken = *(bytes *)from;
    *(bytes *)from = (bytes){0};
    __asm__ volatile("" ::: "memory");
    *(bytes *)to = taken;
    marks = to[1].count != 0;
}

// Each read of a global must stay between the same two calls.
APART int remembers(void) {
    puts("one");
    puts("two");
    int before = level;
    puts("three");
    puts("four");
    puts("five");
    level = 7;
    puts("six");
    puts("");
    return before;
}

#ifndef _WIN32
APART void checks(int a, int b) {
    if (a)
        error(1, 0, "fatal");
    if (b)
        error(0, 0, "a warning");
    puts("checked");
}
#endif

int main(int argc, char **argv) {
    printf("%d\n", hand_on(argc) + 5);
    return (int)scale_twice(argc) + after_dividing(argc, atoi(argv[0]), 4) + remembers();
}

/* GCC sees which registers `nudge` leaves alone, and keeps the first result in one. */
static __attribute__((noinline)) int nudge(int n) { return n * level; }
APART int kept(int n) { return nudge(n) - nudge(n + 1); }

/* Threaded code: each handler ends in a jump of its own. */
APART int interpret(const unsigned char *code, const char *input) {
    static void *const handlers[] = {&&load, &&add, &&flip, &&take, &&end};
    int value = 0;
#define NEXT goto *handlers[*code++]
    NEXT;
load: value = *code++; NEXT;
add: value += *code++; NEXT;
flip: value ^= 0x5a; NEXT;
take: value -= *input++; NEXT;
end: return value;
}
APART int interprets(const unsigned char *code) { return interpret(code, "in") + 1; }

/* It ends in a computed jump, after a loop. */
APART _Bool visit(struct tree *tree, _Bool (*action)(struct tree *)) {
    if (!tree->left && !tree->right) return action(tree);
    if (tree->left && visit(tree->left, action)) return 1;
    if (action(tree)) return 1;
    if (tree->right && visit(tree->right, action)) return 1;
    return 0;
}
