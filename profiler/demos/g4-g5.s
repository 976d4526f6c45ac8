# Three loops that suit a G4 and a G5 differently, for lesson 5 of the course.

        COUNT = 5000

# Sets the count register, and aligns the loop that follows.
        .macro  repeat
        li      r0,COUNT
        mtctr   r0
        .p2align 5
        .endm

        .text
_start: li      r3,1
        bl      random
        bl      sums
        bl      convert
        li      r3,0
        li      r0,1                    # exit(0)
        sc

# Steps the xorshift generator whose state is r3.
random: repeat
1:      slwi    r4,r3,13
        xor     r3,r3,r4
        srwi    r4,r3,17
        xor     r3,r3,r4
        slwi    r4,r3,5
        xor     r3,r3,r4
        bdnz    1b
        blr

# Adds a product to each of 12 sums, as the heart of a matrix multiply does.
sums:   repeat
1:      .irp    sum, f1,f2,f3,f4,f5,f6,f7,f8,f9,f10,f11,f12
        fmadd   \sum,f0,f13,\sum        # assembled once for each register
        .endr
        bdnz    1b
        blr

# Does `r3 += (int) f1`. Only memory joins the two kinds of register.
convert:
        lis     r5,slot@ha
        addi    r5,r5,slot@l
        repeat
1:      fctiwz  f2,f1                   # the integer is the low half of f2
        stfd    f2,0(r5)
        lwz     r4,4(r5)
        add     r3,r3,r4
        bdnz    1b
        blr

        .data
slot:   .double 0
