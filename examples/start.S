/* Stands in for libc, so that examples/snapshot holds no code but ours. */
    .globl _start
    .type _start, %function
_start:
    bl main
    mov x8, #93 /* exit */
    svc #0
    .size _start, . - _start
