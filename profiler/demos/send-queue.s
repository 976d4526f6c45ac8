# A program that sends bytes through a driver, for lesson 6 of the course.

        BYTES = 100                     # that the program tries to send
        ROOM = 90                       # in the queue, which nothing empties
        WORK = 200                      # steps of its own work for each byte

# The mark is bit 29 of the machine state register, which has the value 4.
        .macro  set_mark
        mfmsr   r0
        ori     r0,r0,4
        mtmsr   r0
        .endm

        .macro  clear_mark
        mfmsr   r0
        rlwinm  r0,r0,0,30,28           # keep every bit but 29
        mtmsr   r0
        .endm

        .text
_start: li      r31,BYTES
1:      bl      think
        bl      send
        subic.  r31,r31,1
        bne     1b
        li      r3,0
        li      r0,1                    # exit(0)
        sc

# The program's own work, which leaves a byte in r3.
        .p2align 5
think:  li      r0,WORK
        mtctr   r0
1:      addi    r3,r3,7
        bdnz    1b
        blr

# The driver. It queues the byte in r3 and returns 0, or -1 if there is no room.
send:   set_mark
        lis     r4,queue@ha
        lwzu    r5,queue@l(r4)          # how many bytes are queued
        cmpwi   r5,ROOM
        bge     full
        add     r6,r4,r5
        stb     r3,4(r6)
        addi    r5,r5,1
        stw     r5,0(r4)
        li      r3,0
        clear_mark
        blr
full:   li      r3,-1
        blr

        .data
queue:  .long   0                       # a count, and then the bytes
        .space  ROOM
