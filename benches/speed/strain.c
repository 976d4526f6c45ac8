/* strain KIND SIZE: ways in which a guest can make a simulator's time or memory grow. */

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static volatile long sink;

__attribute__((noinline)) static void descend(long depth)
{
    if (depth > 0)
        descend(depth - 1);
    sink++;
}

static void rewrite(long times)
{
    unsigned *code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (long turn = 0; turn < times; turn++) {
        code[0] = 0x38600000 | (turn & 0x7fff); /* li r3,turn */
        code[1] = 0x4e800020;                   /* blr */
        __builtin___clear_cache((char *)code, (char *)(code + 2));
        sink += ((int (*)(void))code)();
    }
}

/* Reads a page in every MiB, and writes one in every 256. */
static void map_sparsely(long long bytes)
{
    char *memory = mmap(0, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    for (long long offset = 0; offset < bytes; offset += 1 << 20) {
        sink += memory[offset + 4096];
        if (offset % (256 << 20) == 0)
            memory[offset] = 1;
    }
}

int main(int count, char **arguments)
{
    long size = count > 2 ? atol(arguments[2]) : 0;
    if (size == 0)
        return 0;
    if (strcmp(arguments[1], "recursion") == 0)
        while (size--)
            descend(200000);
    else if (strcmp(arguments[1], "rewriting") == 0)
        rewrite(200000 * size);
    else
        map_sparsely((long long)size << 35);
    return 0;
}
