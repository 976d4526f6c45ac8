# Most of the language, in a form that GNU as also takes.
	.file	"tour.s"
	.machine "any"
	.set	count, r5
	.equ	STEP, 4
size = table_end - table

	.macro	load reg:req, address, offset=0
	lis	\reg, \address+\offset@ha
	addi	\reg, \reg, \address+\offset@l
	.endm

	.macro	spin times
	li	r0, \times
	mtctr	r0
.Lspin\@: bdnz	.Lspin\@
	.endm

	.macro	countdown from
	.if	\from == 0
	.exitm
	.endif
	.byte	\from
	countdown \from-1
	.endm

	.macro	each op, rest:vararg
	.irp	value, \rest
	.\op	\value*10
	.endr
	.endm

	.text
	.globl	_start
	.type	_start, @function
_start:	.cfi_startproc
	load	r3, table
	load	r4 buffer, offset=0x8000
	LI	count, size / STEP	# either case
	mtctr	%r5 ; li 6, 0		/* two statements */
1:	lwz	r7, 0(r3)
	lwzu	r8, (2*STEP)(sp)
	lwz	r9, table@l+4(r9)
	ori	r9, r9, buffer+0x8000@l
	oris	r9, r9, buffer@h
	add	r6, r6, r7
	cmpwi	cr1, r6, 'a'
	crand	4*cr1+eq, 4*cr7+so, gt
	beq+	cr1, 1f
	bne-	1b
	bdnz+	1b
1:	bcl	20, 31, .+4
	b	$+8
	bne	8
	addi	r3, r3, 0xfffffff0
	lis	r3, 0xffff
	cmplwi	r3, -1
	rlwinm	r3, r4, 8, 0xff00
	rlwimi.	r3, r4, 0, 0xf000000f
	rlwnm	r3, r4, r5, -1
	fmadd	f1, f2, f3, 4
	vperm	v1, %v2, 3, v4
	mtfsfi	7, 1
	mfspr	r3, lr
	spin	3
	spin	4
	bl	helper@local
	.p2align 4,,15
	nop
	.balign	16
	nop
	.align	6
	nop
	.p2align 5,,8
	.rept	2
	.irpc	n, 34
	addi	\n, \n, 1
	.endr
	.endr
helper:	blr
	.cfi_endproc
	.size	_start, .-_start
	.byte	1
	.align	3
	.balign	16, 0xaa

	.section .rodata
text:	.ascii	"a;b#c//d/*", "\t\"\\\101\x42"
	.asciz	"é", ""
	.string	"one" "two"
	.byte	'#', ';', '"', '\n', 'z, -128, 255, ~0x80
	countdown 3
	each	short, 1, 2
	.align	3
	.float	1.5, -0.1, 0f3e10, 1e-40
	.double	3.141592653589793, 0d-2.5, 7
	.uleb128 0, 127, 128, 624485
	.sleb128 63, 64, -64, -65, -123456

	.data
table:	.long	1+2<<3, 1|2+3, 6&3*2, 5!3, -7/2, -7%2, 010, 0b11, 0XfF, 10-3-2
	.int	1==1, 1<2, 2<=1, 1<>1, 1+1==2, !0, !7, 1&&2, 0||0, 1||1&&0, -(~2)
	.4byte	helper, text+1, table_end-., helper-_start
table_end:
	.quad	-1>>1, 0xffffffffffffffff
	.short	table@ha, table@l
	.word	0x1234
	.space	3, 0x55
	.zero	2
	.fill	2, 3, 0x010203
	.fill	1, 8, 0x11223344
	.fill	2
	.org	0x100, 0xee
	. = . + 4
	.set	i, 0
	.rept	4
	.if	i == 0
	.byte	10
	.elseif	i & 1
	.ifdef	STEP
	.byte	i
	.endif
	.else
	.byte	20
	.endif
	.set	i, i+1
	.endr
	.ifc	a, b
	not assembled
	.endif
	.pushsection .mine, "aw", @progbits
	.long	.
	.popsection
	.byte	30
	.section .rodata
	.previous
	.byte	40

	.lcomm	scratch, 100, 16
	.section .bss
buffer:	.skip	0x10004
	.data
	.long	scratch
