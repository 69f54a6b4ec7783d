/* Usage: split [CPU-SECONDS]
 *
 * Spends its time 3:1 in three_parts and one_part. Both run the same loop, and the split is by
 * count of iterations, so it holds at any speed, under emulation and on a busy machine. Rounds last
 * about a millisecond and vary in length, so that they cannot fall in step with the sampling. */
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

/* Equal alignment keeps the two loops equally fast, and within one page for an emulator. */
#define MEASURED __attribute__((noinline, aligned(256)))

enum {
    SHORTEST_PART = 100000,
    PART_SPREAD = 300000
};

static inline __attribute__((always_inline)) void spin(uint32_t iterations)
{
    /* The call makes the caller set up a frame, so frame-pointer stacks include main. */
    uint32_t value = (uint32_t)random() | 1;

    while (iterations--) {
        value *= value;
        __asm__ volatile("" : "+r"(value));
    }
}

void three_parts(uint32_t part);
void one_part(uint32_t part);

MEASURED void three_parts(uint32_t part)
{
    spin(3 * part);
}

MEASURED void one_part(uint32_t part)
{
    spin(part);
}

int main(int argc, char **argv)
{
    double seconds = argc > 1 ? strtod(argv[1], NULL) : 1;

    while ((double)clock() / CLOCKS_PER_SEC < seconds) {
        uint32_t part = SHORTEST_PART + (uint32_t)random() % PART_SPREAD;

        three_parts(part);
        one_part(part);
    }
    return 0;
}
