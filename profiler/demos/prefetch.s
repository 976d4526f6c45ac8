# Reads and writes records that are in no cache, for lesson 4 of the course.
# It is written for a G4, where each record fills one line.

        SIZE = 32                       # bytes in a record
        RECORDS = 2048
        AHEAD = 4                       # records by which a prefetch leads

# Points r4 at a table, and sets the count register to its records.
        .macro  each_record table
        lis     r4,\table@ha
        addi    r4,r4,\table@l
        li      r0,RECORDS
        mtctr   r0
        .p2align 5
        .endm

        .text
_start: bl      read
        bl      read_dcbt
        bl      write
        bl      write_dcbz
        li      r3,0
        li      r0,1                    # exit(0)
        sc

# These two add the first and the last word of each record to r3.
read:   each_record table_1
1:      lwz     r6,0(r4)
        lwz     r7,28(r4)
        add     r3,r3,r6
        add     r3,r3,r7
        addi    r4,r4,SIZE
        bdnz    1b
        blr

read_dcbt:
        li      r5,AHEAD*SIZE
        each_record table_2
1:      dcbt    r4,r5                   # start to fetch the line at r4 + r5
        lwz     r6,0(r4)
        lwz     r7,28(r4)
        add     r3,r3,r6
        add     r3,r3,r7
        addi    r4,r4,SIZE
        bdnz    1b
        blr

# These two make new records: r3 goes in the first word, and the rest is unused.
write:  each_record table_3
1:      stw     r3,0(r4)
        addi    r4,r4,SIZE
        bdnz    1b
        blr

write_dcbz:
        each_record table_4
1:      dcbz    0,r4                    # claim the line at r4, full of zeros
        stw     r3,0(r4)
        addi    r4,r4,SIZE
        bdnz    1b
        blr

# Caches start empty, so each function has a table that nothing has touched.
        .bss
table_1: .space RECORDS*SIZE
table_2: .space RECORDS*SIZE
        .space  4096                    # for the prefetches past the end
table_3: .space RECORDS*SIZE
table_4: .space RECORDS*SIZE
