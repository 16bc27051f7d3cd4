/* As in a static glibc: a variable that is read-only later, and a write to it that Ghidra does not find. */
__attribute__((section(".data.rel.ro"))) long mode;
volatile int sink;

__attribute__((noipa)) void answer(void) {
    if (mode) sink = 42;
}

void settle(long given) { mode = given; }

void _start(void) {
    for (;;) answer();
}
