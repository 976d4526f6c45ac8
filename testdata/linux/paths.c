/* Reaches a probe by each way that can mislead a profiler about the callers. */
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noipa))
#define PROBE(name) APART void probe_##name(void) { sink++; }

volatile int sink;
static jmp_buf escape;
static char text[64] = "some text", copy[64];

PROBE(pointer) PROBE(tail) PROBE(after_tail) PROBE(after_stub) PROBE(position) PROBE(callback)
PROBE(recursion) PROBE(after_recursion) PROBE(deep) PROBE(after_longjmp) PROBE(after_all)

APART void pointed_at(void) { probe_pointer(); sink++; }
APART void by_pointer(void (*function)(void)) { function(); sink++; }

APART void second_jumper(void) { sink++; probe_tail(); }
APART void first_jumper(void (*function)(void)) { sink++; function(); }
APART void tail_calls(void) { first_jumper(second_jumper); probe_after_tail(); sink++; }

/* The C library picks these for the processor, so they are reached through the linker's stubs. */
APART void stubs(size_t size) {
    memcpy(copy, text, size);
    sink += (int)strlen(copy);
    probe_after_stub();
    sink++;
}

APART void own_position(void) {
#if defined __powerpc__
    __asm__ volatile("bcl 20,31,1f; 1: mflr 0" ::: "r0", "lr");
#elif defined __i386__
    __asm__ volatile("call 1f; 1: pop %%eax" ::: "eax");
#endif
    probe_position();
    sink++;
}

APART int compare(const void *a, const void *b) {
    probe_callback();
    return *(const char *)a - *(const char *)b;
}

APART void odd(int depth);
APART void even(int depth) { if (depth) odd(depth - 1); else probe_recursion(); sink++; }
APART void odd(int depth) { even(depth - 1); sink++; }
APART void recursion(void) { even(100); probe_after_recursion(); sink++; }

APART void descend(int depth) {
    if (depth) {
        descend(depth - 1);
    } else {
        probe_deep();
        if (sink) longjmp(escape, 1);
    }
    sink++;
}

APART void jumps_back(void) {
    if (!setjmp(escape)) descend(5);
    probe_after_longjmp();
    sink++;
}

int main(void) {
    for (int round = 0; round < 3; round++) {
        char pair[] = {2, 1};
        by_pointer(pointed_at);
        tail_calls();
        stubs(sizeof text);
        own_position();
        qsort(pair, 2, 1, compare);
        recursion();
        jumps_back();
        probe_after_all();
    }
    return 0;
}
