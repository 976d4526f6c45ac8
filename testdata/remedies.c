/* Ways to wait for memory on a Core 2, each beside the same work with the advice taken. Every function
 * has memory of its own, which no cache holds. */

#include "../profiler/demos/guest.h"

enum { BYTES = 2 << 20, ROW = 1088 };

typedef long long vector __attribute__((vector_size(16)));

static uint8_t memory[8][BYTES] __attribute__((aligned(4096)));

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

int main(void)
{
    uint32_t sum = sum_in_order((uint32_t *)memory[0]);
    sum += sum_column(memory[1], 3) + sum_column_prefetched(memory[2], 3);
    fill_non_temporal((vector *)memory[4], (vector){1, 2});
    fill((vector *)memory[5], (vector){1, 2});
    copy_block(memory[6], memory[7], BYTES);
    return sum;
}
