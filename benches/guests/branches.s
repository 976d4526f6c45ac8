# Short blocks, calls and unpredictable branches: counts pseudo-random numbers into a table.
_start: lis     r9,table@ha
        addi    r9,r9,table@l
        li      r3,1
        lis     r31,3
1:      bl      xorshift
        rlwinm  r4,r3,2,20,29
        lwzx    r5,r9,r4
        andis.  r0,r3,1
        beq     2f
        addi    r5,r5,1
        stwx    r5,r9,r4
2:      addic.  r31,r31,-1
        bne     1b
        li      r3,0
        li      r0,1
        sc

xorshift:
        slwi    r0,r3,13
        xor     r3,r3,r0
        srwi    r0,r3,17
        xor     r3,r3,r0
        slwi    r0,r3,5
        xor     r3,r3,r0
        blr

        .lcomm  table,4096,32
