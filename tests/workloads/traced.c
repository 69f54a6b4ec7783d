/* A short run to trace, through calls, recursion, a callback from libc and a system call.
 * Usage: traced [ROUNDS] */
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, noclone))

enum {
    NUMBER_COUNT = 12,
    RECURSION_DEPTH = 20
};

static volatile long sink;

/* Runs three instructions or more on each side of the call, as libc's own wrapper does not. */
KEEP static long wrapper(void)
{
#ifdef __aarch64__
    register long number __asm__("x8") = SYS_getppid;
    register long result __asm__("x0");
    __asm__ volatile("nop; nop; svc 0; nop; nop" : "=r"(result) : "r"(number) : "memory");
    return result;
#else
    return getppid();
#endif
}

KEEP static void callee(void)
{
    sink += wrapper();
}

KEEP static void caller(void)
{
    callee();
    sink++;
}

KEEP static void descend(int depth) // NOLINT(misc-no-recursion)
{
    if (depth)
        descend(depth - 1);
    sink++;
}

static int compare(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

int main(int argc, char **argv)
{
    for (long round = argc > 1 ? strtol(argv[1], NULL, 10) : 1; round > 0; round--) {
        int numbers[NUMBER_COUNT];
        for (int i = 0; i < NUMBER_COUNT; i++)
            numbers[i] = (int)((i + round) * 7919 % 101);
        qsort(numbers, NUMBER_COUNT, sizeof *numbers, compare);
        caller();
        descend(RECURSION_DEPTH);
    }
    return 0;
}
