# Every access goes through the miss queues and the bus: copies one word of each line of 4 MiB.
_start: li      r31,4
1:      lis     r4,from@ha
        addi    r4,r4,from@l
        addis   r5,r4,0x40
        lis     r0,2
        mtctr   r0
2:      lwz     r0,0(r4)
        addi    r4,r4,32
        stw     r0,0(r5)
        addi    r5,r5,32
        bdnz    2b
        addic.  r31,r31,-1
        bne     1b
        li      r3,0
        blr

        .lcomm  from,0x800000,128
