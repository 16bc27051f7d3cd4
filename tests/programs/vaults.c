/* Crackmes that encipher the input with a known key, each comparing in its own way.
   The first argument picks one. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define SIZE 16
#define ROTL(x, n) ((x) << (n) | (x) >> (8 * sizeof(x) - (n)))

typedef union {
    uint8_t bytes[SIZE];
    uint32_t words[SIZE / 4];
    uint64_t longs[SIZE / 8];
} Block;

static const uint32_t key[4] = {0x1b1a1918, 0x13121110, 0x0b0a0908, 0x03020100};

static void xtea(Block *block) {
    for (uint32_t *v = block->words; v < block->words + 4; v += 2)
        for (uint32_t round = 0, sum = 0; round < 32; round++) {
            v[0] += ((v[1] << 4 ^ v[1] >> 5) + v[1]) ^ (sum + key[sum & 3]);
            sum += 0x9e3779b9;
            v[1] += ((v[0] << 4 ^ v[0] >> 5) + v[0]) ^ (sum + key[sum >> 11 & 3]);
        }
}

static void xxtea(Block *block) {
    uint32_t *v = block->words, z = v[3], sum = 0;
    for (int round = 0; round < 19; round++) {
        sum += 0x9e3779b9;
        for (unsigned at = 0; at < 4; at++) {
            uint32_t y = v[(at + 1) % 4];
            z = v[at] += ((z >> 5 ^ y << 2) + (y >> 3 ^ z << 4)) ^ ((sum ^ y) + (key[(at ^ sum >> 2) & 3] ^ z));
        }
    }
}

static void speck(Block *block) {
    uint64_t x = block->longs[0], y = block->longs[1], a = 0x0f0e0d0c0b0a0908, b = 0x0706050403020100;
    for (int round = 0; round < 32; round++) {
        x = (ROTL(x, 56) + y) ^ b, y = ROTL(y, 3) ^ x;
        a = (ROTL(a, 56) + b) ^ round, b = ROTL(b, 3) ^ a;
    }
    block->longs[0] = x, block->longs[1] = y;
}

/* A Feistel network whose round function is a table, with chained blocks. */
static void feistel(Block *block) {
    static const uint32_t table[16] = {0x3a39ce37, 0xd3faf5cf, 0xabc27737, 0x5ac52d1b, 0x5cb0679e, 0x4fa33742, 0xd3822740, 0x99bc9bbe,
                                       0xd5118e9d, 0xbf0f7315, 0xd62d1c7e, 0xc700c47b, 0xb78c1b6b, 0x21a19045, 0xb26eb1be, 0x6a366eb4};
    uint32_t left = 1, right = 2;
    for (int at = 0; at < 4; at += 2) {
        left ^= block->words[at], right ^= block->words[at + 1];
        for (int round = 0; round < 16; round++) {
            uint32_t next = left ^ (table[right >> 28] + (ROTL(right, 7) & key[round % 4]) + table[right & 15] + right);
            left = right, right = next;
        }
        block->words[at] = left, block->words[at + 1] = right;
    }
}

/* Odd multipliers and xorshifts. */
static void stirred(Block *block) {
    uint32_t carried = 7;
    for (int at = 0; at < 4; at++) {
        uint32_t word = block->words[at] + carried;
        for (int round = 0; round < 3; round++) {
            word ^= word >> 16, word *= 0x85ebca6b;
            word ^= word >> 13, word = ~word * 0xc2b2ae35;
        }
        carried = block->words[at] = word;
    }
}

#define ENTRY(x) (uint8_t)(((x) ^ (x) >> 3) * (2 * ((x) ^ (x) >> 3) + 37) + 99)
#define FOUR(row, x, step) row(x), row(x + step), row(x + 2 * step), row(x + 3 * step)
#define ROW(x) ENTRY(x), ENTRY(x + 1), ENTRY(x + 2), ENTRY(x + 3), ENTRY(x + 4), ENTRY(x + 5), ENTRY(x + 6), ENTRY(x + 7)
#define ROWS(x) FOUR(ROW, x, 8), FOUR(ROW, x + 32, 8)

/* Each byte goes through an S-box with its neighbour. */
static void boxed(Block *block) {
    static const uint8_t box[256] = {ROWS(0), ROWS(64), ROWS(128), ROWS(192)};
    for (int turn = 0; turn < 2 * SIZE; turn++)
        block->bytes[turn % SIZE] = box[(uint8_t)(block->bytes[turn % SIZE] + block->bytes[(turn + SIZE - 1) % SIZE])] ^ turn;
}

/* Nothing can undo this one. */
static void hashed(Block *block) {
    Block plain = *block;
    speck(block);
    block->longs[0] += plain.longs[0], block->longs[1] += plain.longs[1];
}

static int by_word(const Block *a, const Block *b) {
    for (int at = 0; at < 4; at++)
        if (a->words[at] != b->words[at]) return 0;
    return 1;
}

static int by_byte(const Block *a, const Block *b) {
    for (int at = 0; at < SIZE; at++)
        if (a->bytes[at] != b->bytes[at]) return 0;
    return 1;
}

static int by_memcmp(const Block *a, const Block *b) { return memcmp(a, b, SIZE) == 0; }

static int by_count(const Block *a, const Block *b) {
    int right = 0;
    for (int at = 0; at < SIZE; at++)
        if (a->bytes[at] == b->bytes[at]) right++;
    return right == SIZE;
}

static int by_difference(const Block *a, const Block *b) { return !((a->longs[0] ^ b->longs[0]) | (a->longs[1] ^ b->longs[1])); }

static const struct {
    const char *name;
    void (*encipher)(Block *);
    int (*equal)(const Block *, const Block *);
    Block lock;
} vaults[] = {
    {"xtea", xtea, by_word, {.longs = {0x569082e3270f6c98, 0x719f73c4f371149c}}},
    {"xxtea", xxtea, by_memcmp, {.longs = {0xd8fdf0974039f498, 0x2576d1bca07dc128}}},
    {"speck", speck, by_byte, {.longs = {0x42c4e6faab48cb3, 0x62d4965d0394156d}}},
    {"feistel", feistel, by_count, {.longs = {0x9773feca6b7f5770, 0xa35b305d4e9b786e}}},
    {"stirred", stirred, by_difference, {.longs = {0x2b5ad5597b022a54, 0x35a2665d09ccb48d}}},
    {"boxed", boxed, by_memcmp, {.longs = {0x5df0b2d120cc5e41, 0xa978359556211f3e}}},
    {"hashed", hashed, by_difference, {.longs = {1, 2}}},
};

int main(int argc, char **argv) {
    char line[40];
    Block block;
    if (argc < 2 || !fgets(line, sizeof line, stdin) || strcspn(line, "\n") != SIZE) return 2;
    memcpy(&block, line, SIZE);
    for (unsigned at = 0; at < sizeof vaults / sizeof *vaults; at++)
        if (strcmp(argv[1], vaults[at].name) == 0) {
            vaults[at].encipher(&block);
            return puts(vaults[at].equal(&block, &vaults[at].lock) ? "Open" : "Shut") < 0;
        }
    return 2;
}
