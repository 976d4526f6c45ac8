/* Stands for the reader's own program when the tests run the commands of the manual and of --help.
 * It is quick, and has the functions that those commands name. */

#include "../profiler/demos/guest.h"

enum { LINES = 8, LINE_BYTES = 256 };

static uint8_t heap[LINES * LINE_BYTES];
static uint32_t used;

SEPARATE static void *malloc(uint32_t size)
{
    used += size;
    return heap + used - size;
}

SEPARATE static void inflate(uint8_t *line)
{
    for (int i = 0; i < LINE_BYTES; i++)
        line[i] = i;
}

SEPARATE static uint32_t checksum(const uint8_t *line)
{
    uint32_t sum = 0;
    for (int i = 0; i < LINE_BYTES; i++)
        sum += line[i];
    return sum;
}

SEPARATE static uint32_t parse_line(void)
{
    uint8_t *line = malloc(LINE_BYTES);
    inflate(line);
    mark_set();
    uint32_t sum = checksum(line);
    mark_clear();
    return sum;
}

int main(void)
{
    uint32_t sum = 0;
    for (int i = 0; i < LINES; i++)
        sum += parse_line();
    return sum != LINES * LINE_BYTES * (LINE_BYTES - 1) / 2;
}
