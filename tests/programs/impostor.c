/* Preloaded into qemu, it leaves a link to the socket $TARGET where qemu would listen. */
#include <stdlib.h>
#include <unistd.h>

__attribute__((constructor)) static void pose(void) {
    if (!chdir(getenv("HOME")) && !symlink(getenv("TARGET"), "qemu") && write(1, "linked", 6))
        sleep(1);
    _exit(0);
}
