/* A crackme whose key is unsealed by a constructor, and which leans on the C library. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

char key[] = "TC";

__attribute__((constructor)) static void unseal(void) {
    for (char *letter = key; *letter; letter++) *letter -= 2;
}

__attribute__((noinline)) int check(const char *word) {
    for (int index = 0; key[index]; index++)
        if (!islower(word[index]) || toupper(word[index]) != key[index]) return 0;
    return 1;
}

__attribute__((noinline)) int first_letter(void) { return key[0]; }

int main(void) {
    char line[32], word[16];
    if (!fgets(line, sizeof line, stdin)) return 2;
    line[strcspn(line, "\n")] = 0;
    if (strlen(line) != 5 || strncmp(line, "id-", 3) || !check(line + 3)) return puts("Sealed");
    if (scanf("%15s", word) != 1 || strcmp(word, "please")) return puts("Sealed");
    printf("Opened %d\n", first_letter());
    return 0;
}
