/* Runs one instruction for each record on standard input, and writes the record back with the state
 * that it left. It needs no C library, so that any x86-64 compiler builds it for both modes.
 *
 * All the work is done in a signal handler, which can read and set every register. The
 * floating-point state passes through `fxsave`, since signal frames hold it in many layouts. */

typedef unsigned long word;
typedef unsigned long long u64;

struct record {
    unsigned char floating[512], memory[512], code[16];
    u64 gpr[16], flags, pc, signal, single_step, padding[2];
} __attribute__((aligned(16))) record;

#define MEMORY ((unsigned char *)0x10000000)
#define CODE ((unsigned char *)0x10010000)
#define EVEN_IF_ON_IT 0x80000000 /* SS_AUTODISARM: a random stack pointer may be in the signal stack. */
enum { SIGILL = 4, SIGTRAP = 5, SIGBUS = 7, SIGFPE = 8, SIGSEGV = 11, TRAP_FLAG = 0x100 };

#ifdef __x86_64__
enum { READ = 0, WRITE = 1, MMAP = 9, SIGACTION = 13, EXIT = 60, SIGALTSTACK = 131 };
enum { PC = 16, FLAGS = 17 };
static const int slots[] = {13, 14, 12, 11, 15, 10, 9, 8, 0, 1, 2, 3, 4, 5, 6, 7};
__asm__("call_kernel: mov %rdi,%rax; mov (%rsi),%rdi; mov 16(%rsi),%rdx; mov 24(%rsi),%r10\n"
        "  mov 32(%rsi),%r8; mov 40(%rsi),%r9; mov 8(%rsi),%rsi; syscall; ret\n"
        "restorer: mov $15,%eax; syscall\n");
#else
enum { READ = 3, WRITE = 4, MMAP = 192, SIGACTION = 174, EXIT = 1, SIGALTSTACK = 186 };
enum { PC = 14, FLAGS = 16 };
static const int slots[] = {11, 10, 9, 8, 7, 6, 5, 4};
__asm__("call_kernel: pusha; mov 36(%esp),%eax; mov 40(%esp),%ebp; mov (%ebp),%ebx; mov 4(%ebp),%ecx\n"
        "  mov 8(%ebp),%edx; mov 12(%ebp),%esi; mov 16(%ebp),%edi; mov 20(%ebp),%ebp; int $0x80\n"
        "  mov %eax,28(%esp); popa; ret\n"
        "restorer: mov $173,%eax; int $0x80\n");
#endif

__asm__("load_floating: fxrstor record; int3\n"
        "save_floating: fxsave record; int3\n");

long call_kernel(word number, const word *arguments);
void restorer(void), load_floating(void), save_floating(void);
#define KERNEL(number, ...) call_kernel(number, (const word[6]){__VA_ARGS__})

static void copy(void *to, const void *from, word size) {
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

static void on_signal(int signal, void *info, word *context) {
    static enum { SAVED, LOADED, RAN } phase;
    word *registers = context + 5, count = sizeof slots / sizeof *slots;
    (void)info;
    if (phase == LOADED) {
        copy(MEMORY, record.memory, sizeof record.memory);
        copy(CODE, record.code, sizeof record.code);
        for (word i = 0; i < count; i++) registers[slots[i]] = record.gpr[i];
        registers[FLAGS] = record.flags | (record.single_step ? TRAP_FLAG : 0);
        registers[PC] = (word)CODE;
        phase = RAN;
    } else if (phase == RAN) {
        copy(record.memory, MEMORY, sizeof record.memory);
        for (word i = 0; i < count; i++) record.gpr[i] = registers[slots[i]];
        record.flags = registers[FLAGS];
        record.pc = registers[PC];
        record.signal = signal;
        registers[FLAGS] = 0;
        registers[PC] = (word)save_floating;
        phase = SAVED;
    } else {
        if (record.signal) KERNEL(WRITE, 1, (word)&record, sizeof record);
        if (KERNEL(READ, 0, (word)&record, sizeof record) != sizeof record) KERNEL(EXIT, 0);
        registers[PC] = (word)load_floating;
        phase = LOADED;
    }
}

__attribute__((force_align_arg_pointer)) void _start(void) {
    enum { ANY_ACCESS = 7, FIXED_AND_ANONYMOUS = 0x32, INFO_ON_OWN_STACK = 0x0c000004 };
    static unsigned char stack[1 << 16];
    static const word own_stack[3] = {(word)stack, EVEN_IF_ON_IT, sizeof stack};
    static const word action[5] = {(word)on_signal, INFO_ON_OWN_STACK, (word)restorer};
    static const word signals[] = {SIGILL, SIGTRAP, SIGBUS, SIGFPE, SIGSEGV};
    KERNEL(MMAP, (word)MEMORY, 4096, ANY_ACCESS, FIXED_AND_ANONYMOUS, -1);
    KERNEL(MMAP, (word)CODE, 4096, ANY_ACCESS, FIXED_AND_ANONYMOUS, -1);
    KERNEL(SIGALTSTACK, (word)own_stack);
    for (word i = 0; i < sizeof signals / sizeof *signals; i++)
        KERNEL(SIGACTION, signals[i], (word)action, 0, 8);
    __asm__ volatile("int3");
}
