# The dot product of two vectors of doubles, for lesson 1 of the course.

        LENGTH = 240                    # both vectors fit the L1 cache
        CALLS = 100

        .text
_start: li      r31,CALLS
1:      lis     r3,x@ha                 # an address is loaded in two halves
        addi    r3,r3,x@l
        lis     r4,y@ha
        addi    r4,r4,y@l
        li      r5,LENGTH
        bl      dot
        subic.  r31,r31,1
        bne     1b                      # 1b is the nearest `1:` backwards
        lis     r6,right@ha
        lfd     f2,right@l(r6)
        fcmpu   cr0,f1,f2
        li      r3,0                    # exit with 0 if the sum is right,
        beq     2f
        li      r3,1                    # and with 1 if not
2:      li      r0,1
        sc

# Returns in f1 the sum of x[i] * y[i]. r3 is x, r4 is y and r5 their length.
dot:    lis     r6,zero@ha
        lfd     f1,zero@l(r6)           # sum = 0
        subi    r3,r3,8                 # lfdu steps first, and then loads
        subi    r4,r4,8
        mtctr   r5
        .p2align 5
1:      lfdu    f2,8(r3)                # the next x
        lfdu    f3,8(r4)                # the next y
        fmadd   f1,f2,f3,f1             # sum = x * y + sum
        bdnz    1b                      # count down, and repeat until 0
        blr

        .data
x:      .rept   LENGTH
        .double 1.5
        .endr
y:      .rept   LENGTH
        .double 2
        .endr
zero:   .double 0
right:  .double 720                     # 240 * 1.5 * 2
