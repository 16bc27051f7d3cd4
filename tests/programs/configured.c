/* A Windows program whose settings are masked with Microsoft's rand(). It looks up one function as it runs. */
#include <stdlib.h>
#include <windows.h>

struct settings {
    unsigned short port, retries;
    char host[16];
    WCHAR mutex[8];
};

/* The test writes them. */
unsigned char masked[sizeof(struct settings)];

__attribute__((noinline)) struct settings *unmask(void) {
    unsigned char *plain = HeapAlloc(GetProcessHeap(), 0, sizeof masked);
    srand(1 + IsDebuggerPresent());
    for (unsigned index = 0; index < sizeof masked; index++) plain[index] = masked[index] ^ rand();
    return (struct settings *)plain;
}

int main(void) {
    struct settings *settings = unmask();
    char narrow[32];
    WCHAR wide[32];
    HANDLE(WINAPI * create)(void *, BOOL, WCHAR *);
    create = (void *)GetProcAddress(LoadLibraryA("kernel32"), "CreateMutexW");
    wsprintfA(narrow, "%s:%u", settings->host, settings->port);
    MultiByteToWideChar(CP_ACP, 0, narrow, -1, wide, 32);
    create(NULL, TRUE, lstrcatW(wide, settings->mutex));
    return lstrlenW(wide);
}
