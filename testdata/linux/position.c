/* A position-independent PowerPC program that needs no relocation. It exits with 42. */

#include "../../profiler/demos/guest.h"

#ifdef __powerpc64__
static volatile int answer = 42;

int main(void) { return answer; }
#else
/* The compiler would read the address from a table, which nothing here relocates. */
int main(void)
{
    int answer;
    __asm__("bl 1f; .long 42; 1: mflr %0; lwz %0,0(%0)" : "=b"(answer) : : "lr");
    return answer;
}
#endif
