# `leaf` is reached by three ways, `even` and `odd` call each other, and `down` calls itself 200 deep.
        .macro function name
        .p2align 5
        .type \name,@function
\name:  mflr r0
        stwu r1,-16(r1)
        stw r0,20(r1)
        .endm
        .macro return
        lwz r0,20(r1)
        addi r1,r1,16
        mtlr r0
        blr
        .endm

        .text
        .globl _start
        function _start
        bl twice
        li r3,9
        bl even
        li r3,199
        bl down
        bl leaf
        li r0,1
        li r3,0
        sc

        function twice
        bl leaf
        bl leaf
        li r0,20                # getpid
        sc
        return

        function even
        bl leaf
        subic. r3,r3,1
        beq 1f
        bl odd
1:      return

        function odd
        subic. r3,r3,1
        bl even
        return

        function down
        subic. r3,r3,1
        blt 1f
        bl down
        b 2f
1:      bl leaf
2:      return

        function leaf
        li r4,300
        mtctr r4
1:      mullw r4,r4,r4
        bdnz 1b
        return
