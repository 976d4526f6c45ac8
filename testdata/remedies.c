/* Ways to wait for memory on a Core 2, each beside the same work with the advice taken. Every function
 * has memory of its own, which no cache holds. */

#include "../profiler/demos/guest.h"

enum { BYTES = 2 << 20, ROW = 1088 };

typedef long long vector __attribute__((vector_size(16)));

static uint8_t memory[13][BYTES] __attribute__((aligned(4096)));

SEPARATE static uint32_t sum_in_order(const uint32_t *words)
{
    uint32_t sum = 0;
    for (int i = 0; i < BYTES / 4; i += 4)
        sum += words[i];
    return sum;
}

/* The divides keep the processor from looking far ahead. */
static inline uint32_t column(const uint8_t *rows, uint32_t divisor, int ahead)
{
    uint32_t sum = 0;
    for (int i = 0; i < BYTES; i += ROW) {
        if (ahead)
            __builtin_prefetch(rows + i + ahead);
        sum = (sum + rows[i + sum]) / divisor / divisor / divisor / divisor;
    }
    return sum;
}

SEPARATE static uint32_t sum_column(const uint8_t *rows, uint32_t divisor)
{
    return column(rows, divisor, 0);
}

SEPARATE static uint32_t sum_column_prefetched(const uint8_t *rows, uint32_t divisor)
{
    return column(rows, divisor, 3 * ROW);
}

SEPARATE static void fill(vector *to, vector value)
{
    for (int i = 0; i < BYTES / 16; i++)
        to[i] = value;
}

SEPARATE static void fill_non_temporal(vector *to, vector value)
{
    for (int i = 0; i < BYTES / 16; i++)
        __builtin_ia32_movntdq(to + i, value);
    __builtin_ia32_sfence();
}

SEPARATE static void copy_block(void *to, const void *from, uintptr_t bytes)
{
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(bytes) : : "memory");
}

/* Each of these reads one word from every fourth line. */
#define SPARSE(name, prefetch)                                                                     \
    SEPARATE static uint32_t name(const uint8_t *bytes)                                            \
    {                                                                                              \
        uint32_t sum = 0;                                                                          \
        for (int i = 0; i < BYTES; i += 256) {                                                     \
            prefetch;                                                                              \
            sum += bytes[i];                                                                       \
        }                                                                                          \
        return sum;                                                                                \
    }

SPARSE(sparse, (void)0)
SPARSE(sparse_prefetched, __builtin_prefetch(bytes + i + 1536))
SPARSE(sparse_one_line, __builtin_prefetch(bytes + i + 1536, 0, 0))

enum { SMALL = 64 << 10 };

typedef uint32_t loose_word __attribute__((aligned(1)));

/* Each of these writes a small buffer and reads it back. */
#define REUSE(name, store)                                                                         \
    SEPARATE static uint32_t name(vector *to, vector value)                                        \
    {                                                                                              \
        uint32_t sum = 0;                                                                          \
        for (int pass = 0; pass < 16; pass++) {                                                    \
            for (int i = 0; i < SMALL / 16; i++)                                                   \
                store;                                                                             \
            for (int i = 0; i < SMALL / 4; i += 4)                                                 \
                sum += ((volatile uint32_t *)to)[i];                                               \
        }                                                                                          \
        return sum;                                                                                \
    }

REUSE(reuse_non_temporal, __builtin_ia32_movntdq(to + i, value))
REUSE(reuse, ((volatile vector *)to)[i] = value)

/* Each of these reads one word, again and again. */
#define WORD(name, offset)                                                                         \
    SEPARATE static void name(uint8_t *line)                                                       \
    {                                                                                              \
        for (int i = 0; i < 20000; i++)                                                            \
            (void)*(volatile loose_word *)(line + offset);                                         \
    }

WORD(split_word, 62)
WORD(whole_word, 60)

int main(void)
{
    uint32_t sum = sum_in_order((uint32_t *)memory[0]);
    sum += sum_column(memory[1], 3) + sum_column_prefetched(memory[2], 3);
    fill_non_temporal((vector *)memory[4], (vector){1, 2});
    fill((vector *)memory[5], (vector){1, 2});
    copy_block(memory[6], memory[7], BYTES);
    sum += sparse(memory[8]) + sparse_prefetched(memory[9]) + sparse_one_line(memory[10]);
    sum += reuse_non_temporal((vector *)memory[11], (vector){0}) + reuse((vector *)memory[12], (vector){0});
    split_word(memory[3]);
    whole_word(memory[3]);
    return sum;
}
