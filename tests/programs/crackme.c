/* One lock with many keyholes: -DFGETS, -DGETCHAR, -DARGV or -DKEY_FILE says how the key comes in, or else the
   first argument does. The key is stored only in scrambled form. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define KEY_LENGTH 10
#define ROOM 32

static const unsigned char scrambled[KEY_LENGTH] = {0x35, 0x2d, 0x6f, 0x3d, 0x11, 0x18, 0x7b, 0x3e, 0x53, 0x52};

__attribute__((noinline)) int check(const char *key) {
    if (strlen(key) != KEY_LENGTH)
        return 0;
    for (int index = 0; index < KEY_LENGTH; index++)
        if ((unsigned char)((key[index] ^ 0x5a) + 3 * index) != scrambled[index])
            return 0;
    return 1;
}

__attribute__((noinline)) void granted(void) { puts("Access granted"); }

__attribute__((noinline)) void denied(void) { puts("Access denied"); }

/* Each gives 0 if there is no key. */
static inline int by_scanf(char *key) {
    printf("Key: ");
    return scanf("%s", key) == 1 && printf("Trying %s\n", key);
}

static inline int by_fgets(char *key) {
    if (!fgets(key, ROOM, stdin))
        return 0;
    key[strcspn(key, "\n")] = 0;
    return 1;
}

static inline int by_read(char *key) {
    ssize_t count = read(0, key, ROOM - 1);
    if (count < 1 || key[count - 1] != '\n')
        return 0;
    key[count - 1] = 0;
    return 1;
}

static inline int by_getchar(char *key) {
    for (int count = 0, next; count < ROOM - 1 && (next = getchar()) != '\n' && next != EOF;)
        key[count++] = next;
    return 1;
}

static inline int by_file(char *key) {
    FILE *file = fopen("licence.key", "rb");
    char magic[4];
    if (!file || fread(magic, 1, 4, file) != 4 || memcmp(magic, "KEY\xf1", 4))
        return 0;
    fread(key, 1, ROOM - 1, file);
    fclose(file);
    return 1;
}

static inline int by_argument(char *key, int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: %s KEY\n", argv[0]);
        return 0;
    }
    strcpy(key, argv[1]);
    return 1;
}

static inline int by_choice(char *key, int argc, char **argv) {
    switch (argc > 1 ? argv[1][0] : 0) {
    case 'S': return by_scanf(key);
    case 'F': return by_fgets(key);
    case 'R': return by_read(key);
    case 'K': return by_file(key);
    case 'A': return by_argument(key, argc - 1, argv + 1);
    default: return 0;
    }
}

int main(int argc, char **argv) {
    char key[ROOM] = {0};
#if defined(FGETS)
    int has_key = by_fgets(key);
#elif defined(GETCHAR)
    int has_key = by_getchar(key);
#elif defined(ARGV)
    int has_key = by_argument(key, argc, argv);
#elif defined(KEY_FILE)
    int has_key = by_file(key);
#else
    int has_key = by_choice(key, argc, argv);
#endif
    if (!has_key)
        return 2;
    if (check(key)) {
        granted();
        return 0;
    }
    denied();
    return 1;
}
