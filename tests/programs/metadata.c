/* Changes the mode, owner and times of the given file by each system call that can. Prints whether each did. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef __i386__
#define OWNER(call) SYS_##call##32
#else
#define OWNER(call) SYS_##call
#endif
#define FCHMODAT2 452
#define TRY(effect, ...) \
    printf("%s %s\n", !syscall(__VA_ARGS__) && !stat(path, &now) && (effect) ? "did" : "failed", #__VA_ARGS__)
#define MODE(mode) ((now.st_mode & 07777) == (mode))
#define TIME(seconds, nanoseconds) (now.st_mtim.tv_sec == (seconds) && now.st_mtim.tv_nsec == (nanoseconds))

int main(int argc, char **argv) {
    const char *path = argv[argc - 1];
    int file = open(path, O_RDONLY), group = getgid();
    char by_number[32];
    struct stat now;
    sprintf(by_number, "/proc/self/fd/%d", file);
    TRY(MODE(0601), SYS_chmod, path, 0601);
    TRY(MODE(0602), SYS_chmod, by_number, 0602);
    TRY(MODE(0603), SYS_fchmod, file, 0603);
    TRY(MODE(0604), SYS_fchmodat, AT_FDCWD, path, 0604);
    TRY(MODE(0605), FCHMODAT2, file, "", 0605, AT_EMPTY_PATH);
    TRY(1, OWNER(chown), path, -1, group);
    TRY(1, OWNER(fchown), file, -1, group);
    TRY(1, SYS_fchownat, open(".", O_PATH), path, -1, group, 0);
    TRY(TIME(11, 0), SYS_utime, path, (long[]){1, 11});
    TRY(TIME(12, 5000), SYS_utimes, path, (long[]){1, 0, 12, 5});
    TRY(TIME(13, 6000), SYS_futimesat, AT_FDCWD, path, (long[]){1, 0, 13, 6});
    TRY(TIME(14, 7), SYS_utimensat, AT_FDCWD, path, (long[]){1, 0, 14, 7}, 0);
    TRY(TIME(14, 7), SYS_utimensat, file, NULL, (long[]){2, 0, 0, UTIME_OMIT}, 0);
#ifdef __i386__
    TRY(TIME(15, 8), SYS_utimensat_time64, AT_FDCWD, path, (long long[]){1, 0, 15, 8}, 0);
#endif
    TRY(now.st_mtime > 1000, SYS_utimensat, AT_FDCWD, path, NULL, 0);
    syscall(OWNER(lchown), path, -1, group);
    syscall(SYS_setxattr, path, "user.note", "x", 1, 0);
    syscall(SYS_fsetxattr, file, "user.note", "x", 1, 0);
    return 0;
}
