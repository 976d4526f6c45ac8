/* Usage: kernel SIZE REPEATS. Calls one routine on operands that fit the L1 cache and
   prints a checksum of what it wrote. KERNEL, SETUP and CALL come from kernels.tsv. */
#include <stdio.h>
#include <stdlib.h>

typedef unsigned long limb;
extern limb KERNEL();
#define f KERNEL

enum { LIMBS = 800 };
static limb pool[3][LIMBS] __attribute__((aligned(4096)));
static limb state[128] __attribute__((aligned(64)));
static limb key[128] __attribute__((aligned(64)));
/* Odd, full width, top bit set: multipliers take no early exit. */
static const limb big = (limb)0x9e3779b9bf4a7c15ull;

/* GMP's exact-division routines look up the inverses of the odd bytes here. */
unsigned char __gmp_binvert_limb_table[128];

/* OpenSSL's x86 routines choose their paths by what cpuid gave: here, a Conroe's features. */
unsigned OPENSSL_ia32cap_P[4] = {0xffebfbff & ~(1u << 20 | 1u << 28), 0x0000e3bd, 0, 0};
void OPENSSL_cpuid_setup(void) {}

static void fill(limb *words, int count) {
    static unsigned long long seed = 1;
    while (count--) {
        seed = seed * 6364136223846793005ull + 1442695040888963407ull;
        *words++ = seed ^ seed >> 32;
    }
}

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    long n = atol(argv[1]), repeats = atol(argv[2]);
    limb *r = pool[0], *u = pool[1], *v = pool[2];
    fill(pool[0], LIMBS), fill(u, LIMBS), fill(v, LIMBS), fill(key, 128);
    for (unsigned odd = 1; odd < 256; odd += 2) {
        unsigned inverse = odd * (2 - odd * odd);
        __gmp_binvert_limb_table[odd / 2] = inverse * (2 - odd * inverse);
    }
    SETUP;
    while (repeats--)
        CALL;
    limb sum = 0;
    for (int i = 0; i < LIMBS; i++)
        sum = sum * 31 + r[i] + state[i % 128];
    /* A fixed-cost print, so that the checksum's value does not change the cycle count. */
    char text[2 * sizeof sum + 1] = {0};
    for (unsigned i = 0; i < 2 * sizeof sum; i++, sum >>= 4)
        text[i] = 'a' + (sum & 15);
    puts(text);
    return 0;
}
