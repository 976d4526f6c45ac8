/* A three-instruction loop that straddles two cache lines takes two fetches in each iteration
 * where one would do. Its data stays in the L1 cache, so nothing hides the extra cycle. */

#include "guest.h"

enum { SAMPLES = 1024, PASSES = 400 };

static int32_t samples[SAMPLES];

SEPARATE static int32_t mean_level(const int32_t *sample, int32_t count, int32_t bias)
{
    int32_t sum = (bias + 1) * count;
    for (int32_t i = 0; i < count; i++)
        sum += sample[i];
    return sum / count;
}

int main(void)
{
    int32_t level = 0;
    for (int pass = 0; pass < PASSES; pass++)
        level = mean_level(samples, SAMPLES, level);
    return level != PASSES;
}
