/* Thread-local storage, libm, memory, time, identity and signals. It ends by aborting. */
#include <fenv.h>
#include <math.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "show.h"

/* On PowerPC, memset uses dcbz with the block size that the kernel advertises. */
static int bytes_that_memset_gets_wrong(void) {
    static unsigned char area[1400];
    void *(*volatile set)(void *, int, size_t) = memset;
    int wrong = 0;
    for (size_t length = 1; length <= 1024; length++) {
        size_t start = 128 + length % 67;
        set(area, 0xff, sizeof area);
        set(area + start, 0, length);
        for (size_t at = 0; at < sizeof area; at++)
            wrong += (area[at] == 0) != (at >= start && at < start + length);
    }
    return wrong;
}

static void memory(void) {
    SHOW(bytes_that_memset_gets_wrong());
    char *block = strdup("kept");
    for (size_t size = 8; size < 300 << 20; size *= 3)
        (block = realloc(block, size))[size - 1] = 1;
    puts(block);
    free(block);

    /* A function that returns 5, and then 6. */
    unsigned *code = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    SHOW(mprotect(code, 4096, PROT_READ | PROT_WRITE | PROT_EXEC));
    for (int value = 5; value <= 6; value++) {
#ifdef __powerpc__
        code[0] = 0x38600000 | value;
        code[1] = 0x4e800020;
        __asm__ volatile("dcbst 0,%0; sync; icbi 0,%0; isync" : : "r"(code) : "memory");
#else
        code[0] = 0xb8 | value << 8;
        code[1] = 0xc300;
#endif
#if _CALL_ELF == 1
        void *volatile descriptor[3] = {code};
        SHOW(((int (*)(void))descriptor)());
#else
        SHOW(((int (*)(void))code)());
#endif
    }
    SHOW(munmap(code + 1, 4096));
    SHOW(munmap(code, 4096));
}

static long long now(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static void clocks(void) {
    long long start = now(CLOCK_MONOTONIC);
    SHOW(usleep(20000));
    SHOW(now(CLOCK_MONOTONIC) - start >= 20000000);
    SHOW(nanosleep(&(struct timespec){0, 1000000000}, NULL));
    struct timeval day;
    SHOW(gettimeofday(&day, NULL));
    SHOW(labs(day.tv_sec - time(NULL)) <= 2);
    SHOW(clock() > 0);
    struct rusage usage;
    SHOW(getrusage(RUSAGE_SELF, &usage));

    sem_t never;
    sem_init(&never, 0, 0);
    long long end = now(CLOCK_REALTIME) + 5000000;
    SHOW(sem_timedwait(&never, &(struct timespec){end / 1000000000, end % 1000000000}));
    SHOW(now(CLOCK_REALTIME) >= end);
}

static void identity(void) {
    struct utsname name;
    uname(&name);
    printf("%s %s\n", name.sysname, name.machine);
#ifdef __powerpc__
    SHOW(getauxval(AT_DCACHEBSIZE));
    SHOW(getauxval(AT_HWCAP) & (PPC_FEATURE_HAS_ALTIVEC | PPC_FEATURE_64));
#else
    SHOW(__builtin_cpu_is("core2") && __builtin_cpu_supports("ssse3"));
    SHOW(__builtin_cpu_supports("sse4.1"));
#endif
    uid_t users[3] = {-1, -1, -1};
    SHOW(getresuid(users, users + 1, users + 2) + (users[2] == getuid()));
    SHOW(getpid() == gettid());
    SHOW(get_nprocs() > 0 && get_phys_pages() > 0);
    SHOW(getrandom(&name, 100, 0));
    struct rlimit limit;
    SHOW(getrlimit(RLIMIT_NOFILE, &limit));
    limit.rlim_cur = 20;
    SHOW(setrlimit(RLIMIT_NOFILE, &limit));
    SHOW(dup2(1, 19));
    SHOW(dup2(1, 20));

    pthread_attr_t attributes;
    char *stack;
    size_t size;
    SHOW(pthread_getattr_np(pthread_self(), &attributes));
    pthread_attr_getstack(&attributes, (void **)&stack, &size);
    SHOW(stack < (char *)&size && (char *)&size < stack + size);
}

static sigjmp_buf place;

static void signals(void) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    sigaddset(&set, 40);
    struct sigaction action = {.sa_handler = SIG_IGN, .sa_mask = set}, old;
    SHOW(sigaction(SIGKILL, &action, NULL));
    SHOW(sigaction(SIGUSR2, &action, NULL) + sigaction(SIGUSR2, NULL, &old));
    SHOW(old.sa_handler == SIG_IGN && sigismember(&old.sa_mask, 40));
    SHOW(raise(SIGUSR2) + raise(SIGCHLD));
    if (sigsetjmp(place, 1) == 0) {
        SHOW(sigprocmask(SIG_BLOCK, &set, NULL));
        SHOW(raise(SIGUSR1));
        SHOW(sigpending(&set) + sigismember(&set, SIGUSR1));
        signal(SIGUSR1, SIG_IGN);
        siglongjmp(place, 1);
    }
    SHOW(sigprocmask(SIG_BLOCK, NULL, &set) + sigismember(&set, 40));
}

static __thread volatile int set_for_thread = 7, clear_for_thread;

static void library(void) {
    SHOW(set_for_thread++ + clear_for_thread++);
    SHOW(set_for_thread + clear_for_thread);
/* glibc's libm has a form of mffs that older PowerPCs accept, but QEMU 7.2 does not. */
#ifndef __powerpc__
    volatile double x = strtod("0.7", NULL);
    printf("%.12g %.12g %.12g %.12g\n", sin(x), exp(x), pow(x, 2.5), atan2(x, -3));
    printf("%.17Lg %.5g\n", x / 3.0L, logf(x));
#endif
}

int main(void) {
    library();
    memory();
    clocks();
    identity();
    signals();
    volatile double two = 2;
    fesetround(FE_UPWARD);
    printf("%a\n", sqrt(two));
    fflush(stdout);
    abort();
}
