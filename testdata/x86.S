/* Small programs for both i386 and x86-64. A test starts one by making it the entry point. */

#ifdef __x86_64__
#define AX %rax
#define BX %rbx
#define SP %rsp
#define WORD 8
#define AT(label) label(%rip)
#define CALLING(i386, x86_64) x86_64
#define ARGUMENTS %rdi, %rsi, %rdx, %r10, %r8, %r9
#define ENTER syscall
#else
#define AX %eax
#define BX %ebx
#define SP %esp
#define WORD 4
#define AT(label) label
#define CALLING(i386, x86_64) i386
#define ARGUMENTS %ebx, %ecx, %edx, %esi, %edi, %ebp
#define ENTER int $0x80
#endif

#define READ CALLING(3, 0)
#define WRITE CALLING(4, 1)
#define OPEN CALLING(5, 2)
#define EXIT CALLING(1, 60)

/* Makes a system call, with any operands that can be pushed. */
.macro sys number, values:vararg
    sys_in ARGUMENTS, \values
    mov $\number, %eax
    ENTER
.endm

.macro sys_in a, b, c, d, e, f, u=$0, v=$0, w=$0, x=$0, y=$0, z=$0
    .irp value, \u, \v, \w, \x, \y, \z
        push \value
    .endr
    .irp register, \f, \e, \d, \c, \b, \a
        pop \register
    .endr
.endm

.macro case name
    .globl \name
\name:
.endm

/* Or the symbols would name a temporary file, and no two builds would be alike. */
    .file "x86.S"
    .text

/* Exits with argc, plus the stack pointer's distance from a 16-byte boundary times 16. */
case _start
    mov SP, AX
    shl $4, %eax
    add (SP), %eax
    jmp exit
exit:
    sys EXIT, AX

/* Prints AX and keeps it. Its label is local, so only the calls make it a function. */
show:
    push AX
    mov SP, AX
    sys WRITE, $1, AX, $WORD
    pop AX
    ret

/* Copies the file that the argument names to the output. */
case cat
    mov 2 * WORD(SP), AX
    sys OPEN, AX
    lea AT(buffer), BX
    sys READ, AX, BX, $4096
    lea AT(buffer), BX
    sys WRITE, $1, BX, AX
    sys EXIT

case errors
    sys CALLING(6, 3), $99
    call show
    sys 9999
    call show
    sys EXIT

case selectors
    .irp segment, cs, ss, ds, es, fs, gs
        mov %\segment, %eax
        call show
    .endr
    sys EXIT

/* Prints the time stamps after a sleep of 2 s, over 2^20. */
case sleeps
    push $0
    push $2
    mov SP, AX
    sys CALLING(162, 35), AX
    rdtsc
    shrd $20, %edx, %eax
    call show
    sys EXIT

/* Maps two pages at 0x20000000, and makes the call that a test has put in `request`. */
case any_call
    sys CALLING(192, 9), $0x20000000, $0x2000, $3, $0x32, $-1
    lea AT(request), SP
    .irp register, AX, ARGUMENTS
        pop \register
    .endr
    ENTER
    ud2

#ifdef __x86_64__

/* Prints how rcx and r11 differ from the return address and the flags. */
case clobbers
    stc
    pushf
    mov $39, %eax
    syscall
1:  pop %rbx
    sub %r11, %rbx
    lea 1b(%rip), %rax
    sub %rcx, %rax
    call show
    mov %rbx, %rax
    call show
    /* i386's exit, which is `write` to `syscall`. */
    mov $1, %eax
    mov $42, %ebx
    int $0x80

/* Reads `word` through FS, and then sets a base outside user memory. */
case thread_storage
    lea word(%rip), %rax
    sys 158, $0x1002, %rax
    mov %fs:0, %eax
    call show
    sys 158, $0x1002, $-1
    call show
    sys EXIT

/* Prints the bits from 2 GiB up in an address from MAP_32BIT. */
case low_mapping
    sys 9, $0, $4096, $3, $0x62, $-1
    shr $31, %rax
    call show
    sys EXIT

case wild_stack
    bts $60, %rsp
    push %rax

case wild_pointer
    bts $60, %rax
    mov (%rax), %eax

case wild_jump
    bts $60, %rax
    jmp *%rax

#else

/* Reads `word` through GS, and then asks for a descriptor that is the kernel's. */
case thread_storage
    push $0x51
    push $0xfffff
    push $word
    push $-1
    mov %esp, %eax
    sys 243, %eax
    mov (%esp), %eax
    lea 3(, %eax, 8), %eax
    mov %eax, %gs
    mov %gs:0, %eax
    call show
    movl $2, (%esp)
    mov %esp, %eax
    sys 243, %eax
    call show
    sys EXIT

/* The first `mmap`, and `getresuid` with 16-bit ids. */
case old_calls
    .irp value, 0, -1, 0x32, 3, 4096, 0x20000000
        push $\value
    .endr
    mov %esp, %eax
    sys 90, %eax
    call show
    movl $-1, (%eax)
    sys 165, %eax, %eax, %eax
    mov 0x20000000, %eax
    call show
    sys EXIT

case wrong_convention
    syscall

#endif

case null
    mov 0, %eax

case last_byte
    mov $-1, AX
    mov (AX), %eax

case jump_to_last_byte
    mov $-1, AX
    jmp *AX

case recursion
    sub $4000, SP
    call recursion

case avx
    vaddps %ymm0, %ymm1, %ymm2

case sse4
    pmulld %xmm0, %xmm1

case aes
    aesenc %xmm0, %xmm1

case data
    .byte 0xff, 0xff

case trap
    ud2

case halt
    hlt

case counter
    rdpmc

case breakpoint
    int3

case dos
    int $0x21

case divide
    div %ecx

case misaligned
    movaps 4(SP), %xmm0

case selector
    mov $0x7b, %eax
    mov %eax, %fs

case reserved
    push $-1
    ldmxcsr (SP)

case sse_exception
    push $0x1f00
    ldmxcsr (SP)
    divss %xmm0, %xmm0

case x87_exception
    push $0x37b
    fldcw (SP)
    fld1
    fdivs AT(buffer)
    fwait

    .data
word:
    .long 77
    .ascii "request:"
request:
    .space 7 * WORD

    .bss
buffer:
    .space 4096

    .section .note.GNU-stack, "", @progbits
