/* A 64-bit program that calls directly, through a pointer and as its last act. It exits with 42. */

#include "../profiler/demos/guest.h"

static volatile uint64_t seed = 0x700000000;

SEPARATE static uint64_t triple(uint64_t value) { return 3 * value; }

SEPARATE uint64_t twice(uint64_t value) { return 2 * value; }

SEPARATE static uint64_t forward(uint64_t value) { return triple(value + seed); }

static uint64_t (*volatile chosen)(uint64_t) = twice;

int main(void) { return (int)(chosen(forward(0)) >> 32); }
