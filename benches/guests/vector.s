# AltiVec integer work on unaligned data in the L1 cache, as a codec does.
_start: lis     r9,buffer@ha
        addi    r9,r9,buffer@l
        li      r10,3
        lvsl    v5,r10,r9
        vspltish v6,5
        li      r31,500
1:      li      r4,0
        li      r0,500
        mtctr   r0
2:      lvx     v1,r4,r9
        vperm   v2,v0,v1,v5
        vmsumshm v3,v2,v6,v1
        vmrghh  v4,v3,v6
        vaddshs v0,v4,v2
        stvx    v0,r4,r9
        addi    r4,r4,16
        bdnz    2b
        addic.  r31,r31,-1
        bne     1b
        li      r3,0
        blr

        .lcomm  buffer,8192,128
