/* fchmod(0, 0700), for a device with no chmod. A dynamic loader runs this program from a file that
 * is not executable. It needs no library, so any C library's loader will do. */
#include <asm/unistd.h>

#define OWNER_MAY_RUN 0700

    .text
    .globl _start
    .type _start, %function
_start:
#if defined(__x86_64__)
    mov $0, %edi
    mov $(OWNER_MAY_RUN), %esi
    mov $(__NR_fchmod), %eax
    syscall
    mov %eax, %edi
    mov $(__NR_exit), %eax
    syscall
#elif defined(__aarch64__)
    mov x0, 0
    mov x1, OWNER_MAY_RUN
    mov x8, __NR_fchmod
    svc 0
    mov x8, __NR_exit
    svc 0
#else
    .eabi_attribute Tag_ABI_VFP_args, 1 /* glibc's armhf loader refuses soft-float files */
    .arm
    mov r0, #0
    mov r1, #OWNER_MAY_RUN
    mov r7, #__NR_fchmod
    svc 0
    mov r7, #__NR_exit
    svc 0
#endif
