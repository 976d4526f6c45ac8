# Adds up a matrix by rows and then by columns, for lesson 3 of the course.

        ROWS = 16
        COLUMNS = 1024                  # of 4-byte words
        PITCH = COLUMNS*4               # bytes from one row to the next

        .text
_start: bl      warm_up
        bl      by_rows
        bl      by_columns
        li      r3,0
        li      r0,1                    # exit(0)
        sc

# Reads the matrix once, which leaves all of it in the L2 cache.
warm_up:
        lis     r4,matrix@ha
        addi    r4,r4,matrix@l
        li      r0,ROWS*PITCH/32
        mtctr   r0
1:      lwz     r7,0(r4)
        addi    r4,r4,32
        bdnz    1b
        blr

# Each returns the sum in r3.
by_rows:
        li      r3,0
        lis     r4,matrix@ha
        addi    r4,r4,matrix@l
        li      r5,ROWS
1:      subi    r6,r4,4                 # lwzu steps first, and then loads
        li      r0,COLUMNS
        mtctr   r0
        .p2align 4
2:      lwzu    r7,4(r6)                # the word to the right
        add     r3,r3,r7
        bdnz    2b
        addi    r4,r4,PITCH             # on to the next row
        subic.  r5,r5,1
        bne     1b
        blr

by_columns:
        li      r3,0
        lis     r4,matrix@ha
        addi    r4,r4,matrix@l
        li      r5,COLUMNS
1:      subi    r6,r4,PITCH
        li      r0,ROWS
        mtctr   r0
        .p2align 4
2:      lwzu    r7,PITCH(r6)            # the word below
        add     r3,r3,r7
        bdnz    2b
        addi    r4,r4,4                 # on to the next column
        subic.  r5,r5,1
        bne     1b
        blr

        .bss
matrix: .space  ROWS*PITCH
