/* Calls much of the C library, to be linked in and stripped. It is never run. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

volatile long sink;
#define USE(call) (sink += (long)(call))

void strings(char *a, char *b, int n) {
    USE(strlen(a)), USE(strnlen(a, n)), USE(strcspn(a, b)), USE(strspn(a, b)), USE(strcmp(a, b));
    USE(strcasecmp(a, b)), USE(strncmp(a, b, n)), USE(strncasecmp(a, b, n)), USE(memcmp(a, b, n));
    USE(strcpy(a, b)), USE(strcat(a, b)), USE(strncpy(a, b, n)), USE(strncat(a, b, n)), USE(memcpy(a, b, n));
    USE(memset(a, n, n)), USE(strchr(a, n)), USE(strrchr(a, n)), USE(memchr(a, n, n)), USE(strstr(a, b));
    USE(strtok(a, b)), USE(strdup(a)), USE(getenv(a)), USE(atoi(a)), USE(strtol(a, 0, n)), USE(strtoul(a, 0, n));
    USE(toupper(n)), USE(tolower(n)), USE(malloc(n)), USE(calloc(n, n)), USE(realloc(a, n)), free(a);
}

void streams(char *a, char *b, int n) {
    USE(puts(a)), USE(printf(a, n)), USE(putchar(n)), USE(sprintf(a, b, n)), USE(snprintf(a, n, b, n));
    USE(fprintf(stderr, a, n)), USE(fputs(a, stdout)), USE(fputc(n, stdout)), USE(fwrite(a, n, n, stdout));
    USE(getchar()), USE(scanf(a, b)), USE(sscanf(a, b, a)), USE(fgets(a, n, stdin)), USE(fread(a, n, n, stdin));
    USE(fgetc(stdin)), USE(setvbuf(stdout, a, n, n)), USE(fclose(fopen(a, b))), perror(a);
}

void kernel(char *a, char *b, int n) {
    USE(read(n, a, n)), USE(write(n, a, n)), USE(open(a, n)), USE(close(n)), USE(unlink(a)), USE(getpid());
    USE(socket(n, n, n)), USE(connect(n, (void *)a, n)), USE(send(n, a, n, n)), USE(recv(n, a, n, n));
    USE(sendto(n, a, n, n, (void *)b, n)), USE(kill(n, n)), USE(fork()), USE(waitpid(n, 0, n)), USE(system(a));
    USE(ptrace(n, n, a, b)), USE(mprotect(a, n, n)), USE(sleep(n)), USE(time(0)), USE(inet_addr(a));
    USE(signal(n, SIG_IGN)), USE(opendir(a)), USE(execve(a, (char **)b, 0));
}

/* Each is like one that has a specimen, and must not be taken for it. */
void lookalikes(char *a, char *b, int n) {
    USE(strverscmp(a, b)), USE(strcasestr(a, b)), USE(strchrnul(a, n)), USE(memrchr(a, n, n)), USE(isatty(n));
    USE(daemon(n, n)), USE(remove(a)), USE(creat(a, n)), USE(abs(n)), USE(strerror(n)), USE(ungetc(n, stdin));
    USE(fseek(stdin, n, n)), USE(aligned_alloc(n, n)), USE(asprintf((char **)a, b, n)), USE(stpncpy(a, b, n));
    USE(execv(a, (char **)b)), USE(fflush(stdout)), USE(isalpha(n)), USE(basename(a)), USE(raise(n)), srand(n);
}

int main(int argc, char **argv) {
    strings(argv[0], argv[1], argc), streams(argv[0], argv[1], argc);
    kernel(argv[0], argv[1], argc), lookalikes(argv[0], argv[1], argc);
    exit(argc);
}
