/* A Beacon object file: no C runtime, and imports that carry their library's name. */

__declspec(dllimport) unsigned __stdcall KERNEL32$GetCurrentProcessId(void);
__declspec(dllimport) void BeaconPrintf(int type, const char *format, ...);

int calls;

void go(char *arguments, int length) {
    calls += length;
    BeaconPrintf(0, "process %u has %s", KERNEL32$GetCurrentProcessId(), arguments);
}
