/* A kernel for generated traces. It never runs, so it has no conditional branches. Each
 * function runs three instructions or more at a time, so that sampling every third sees it. */
#define FUNCTION(name) .globl name; .type name, %function; name:
#define END(name) .size name, . - name

    .text
FUNCTION(_text)
    nop
END(_text)

FUNCTION(el0_sync)
    stp x29, x30, [sp, #-16]!
    isb
    bl el0_svc
    nop
    ldp x29, x30, [sp], #16
    eret
END(el0_sync)

FUNCTION(el0_svc)
    stp x29, x30, [sp, #-16]!
    mov x29, sp
    mov x0, x8
    bl invoke_syscall
    nop
    ldp x29, x30, [sp], #16
    ret
END(el0_svc)

FUNCTION(invoke_syscall)
    .rept 5
    add x0, x0, #1
    .endr
    ret
END(invoke_syscall)

FUNCTION(el0_irq)
    nop
    nop
    nop
    eret
END(el0_irq)
