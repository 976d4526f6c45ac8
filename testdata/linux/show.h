/* Prints a call with its result, for comparison between two systems. */
#include <errno.h>
#include <stdio.h>

#define SHOW(call) (errno = 0, show(#call, (long long)(call)))

static void show(const char *call, long long result) {
    printf("%s = %lld, errno %d\n", call, result, result == -1 ? errno : 0);
}
