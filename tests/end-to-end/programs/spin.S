/* A loop of LENGTH instructions, for traces that are written by hand. */
	.globl _text, _start, spin
	.type spin, %function
_text:
_start:
spin:
	.rept LENGTH - 1
	nop
	.endr
	b.ne spin
	ret
	.size spin, . - spin
