/* All that a freestanding guest needs from its surroundings. Include it once. */

#include <stdint.h>

/* Keeps a function whole and under its own name, as if it were in a file of its own. */
#define SEPARATE __attribute__((noipa))

SEPARATE int main(void);

/* Passes the result of main to Linux's exit call. */
__attribute__((noreturn)) void start(void) __asm__("_start");

#ifdef __i386__

/* x86 has no mark bit. Porbeagle's --mark FUNCTION takes its place. */
static inline void mark_set(void) {}

static inline void mark_clear(void) {}

__attribute__((force_align_arg_pointer)) void start(void)
{
    __asm__ volatile("int $0x80" : : "a"(1), "b"(main()));
    __builtin_unreachable();
}

#else

/* The performance monitor mark: bit 29 of the machine state register. */
#define MSR_PMM 0x4u

static inline uint32_t read_msr(void)
{
    uint32_t msr;
    __asm__ volatile("mfmsr %0" : "=r"(msr));
    return msr;
}

static inline void write_msr(uint32_t msr)
{
    __asm__ volatile("mtmsr %0" : : "r"(msr) : "memory");
}

static inline void mark_set(void) { write_msr(read_msr() | MSR_PMM); }

static inline void mark_clear(void) { write_msr(read_msr() & ~MSR_PMM); }

void start(void)
{
    register int status __asm__("r3") = main();
    register int call __asm__("r0") = 1;
    __asm__ volatile("sc" : : "r"(call), "r"(status));
    __builtin_unreachable();
}

#endif
