# Two copies of one loop at different addresses, for lesson 2 of the course.

        COUNT = 10000

        .text
_start: li      r3,COUNT
        bl      sum_a
        li      r3,COUNT
        bl      sum_b
        li      r3,0
        li      r0,1                    # exit(0)
        sc

# Each returns 1 + 2 + ... + r3, in r3.

        .p2align 5                      # go on to a multiple of 32 bytes
sum_a:  mtctr   r3
        li      r4,0
1:      add     r4,r4,r3                # this is 8 bytes past the boundary
        subi    r3,r3,1
        bdnz    1b
        mr      r3,r4
        blr

        .p2align 5
        .space  16                      # stands for some other function
sum_b:  mtctr   r3
        li      r4,0
2:      add     r4,r4,r3                # this is 24 bytes past the boundary
        subi    r3,r3,1
        bdnz    2b
        mr      r3,r4
        blr
