/* For each of the Core 2's stalls, a loop that has it and a twin that does not. */

/* Or the symbols would hold the name of a temporary file. */
    .file "stalls.S"

/* A function that runs `setup` once and `body` 2,000 times. %esi points at zeroed memory. */
.macro looping name, setup, body
    .pushsection .text.calls, "ax"
    call \name
    .popsection
    .p2align 6
    .type \name, @function
\name:
    mov $data, %esi
    mov $2000, %edi
    \setup
    .p2align 4
1:  \body
    sub $1, %edi
    jnz 1b
    ret
    .size \name, . - \name
.endm

/* Too much for the loop buffer. */
.macro seven instructions
    .rept 7
    \instructions
    .endr
.endm

.macro long_prefixed
    seven "add $0x1234, %ax; add $1, %ebx; add $1, %ecx"
.endm

.macro long_plain
    seven "add $0x1234, %eax; add $1, %ebx; add $1, %ecx"
.endm

    .section .text.calls, "ax"
    .globl _start
    .type _start, @function
_start:

    .text
looping forwarding, "", "mov %al, (%esi); mov (%esi), %eax"
looping forwarding_fixed, "", "mov %eax, (%esi); mov (%esi), %eax"

looping partial_register, "", "mov (%esi), %al; add %eax, %ebx"
looping partial_register_fixed, "", "movzbl (%esi), %eax; add %eax, %ebx"

looping partial_flags, "", "cmp %eax, %ebx; inc %ecx; setbe (%esi)"
looping partial_flags_fixed, "", "cmp %eax, %ebx; lea 1(%ecx), %ecx; setbe (%esi)"

looping length_prefix, "", long_prefixed
looping length_prefix_fixed, "", long_plain

looping divide, "mov $7, %ecx", "mov %edi, %eax; xor %edx, %edx; div %ecx"
looping divide_fixed, "mov $0x24924925, %ecx", "mov %edi, %eax; mul %ecx"

looping serializing, "", "lock addl $1, (%esi)"
looping serializing_fixed, "", "addl $1, (%esi)"

looping microcoded, "", "mov $2, %ecx; 2: add %ecx, %eax; loop 2b"
looping microcoded_fixed, "", "mov $2, %ecx; 2: add %ecx, %eax; sub $1, %ecx; jnz 2b"

looping conversion, "movw $0xf7f, 8(%esi); fnstcw 12(%esi)", "fld1; fldcw 8(%esi); fistpl (%esi); fldcw 12(%esi)"
looping conversion_fixed, "", "fld1; fisttpl (%esi)"

looping dependency_chain, "", "mulsd %xmm1, %xmm0; mulsd %xmm1, %xmm0"
looping dependency_chain_fixed, "", "movapd %xmm1, %xmm0; mulsd %xmm1, %xmm0; mulsd %xmm1, %xmm0"

looping denormal, "movss tiny, %xmm1", "movaps %xmm1, %xmm0; addss %xmm1, %xmm0"
looping denormal_fixed, "movss tiny, %xmm1; ldmxcsr flushing", "movaps %xmm1, %xmm0; addss %xmm1, %xmm0"

    .section .text.calls, "ax"
    mov $1, %eax
    xor %ebx, %ebx
    int $0x80
    .size _start, . - _start

    .data
tiny: .long 1
flushing: .long 0x9fc0
    .p2align 6
data: .space 64

    .section .note.GNU-stack, "", @progbits
