# The guest of the sample profiles.
        .text
        .globl  _start
_start: bl      walk
        bl      walk
        li      r3,0
        li      r0,1
        sc

        .type   walk,@function
# Reads 200 lines that nothing has touched.
walk:   li      r0,200
        mtctr   r0
1:      lwzu    r4,-64(r1)
        add     r5,r5,r4
        addi    r6,r6,1
        nop
        bdnz    1b
        blr
