# Inexact floating-point arithmetic: steps an oscillator.
_start: lis     r9,start@ha
        addi    r9,r9,start@l
        lfd     f1,0(r9)
        lfd     f2,8(r9)
        lfd     f3,16(r9)
        lis     r0,4
        mtctr   r0
1:      fnmsub  f2,f1,f3,f2
        fmul    f4,f2,f3
        fadd    f1,f1,f4
        stfd    f1,24(r9)
        bdnz    1b
        li      r3,0
        blr

        .data
        .p2align 3
start:  .double 1.0, 0.0, 0.001, 0.0
