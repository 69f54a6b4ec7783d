/* Usage: split [CPU-SECONDS]
 *
 * Spends its time 3:1 in three_parts and one_part. Both run the same loop, and the split is by
 * count of iterations, so it holds at any speed, under emulation and on a busy machine. Rounds last
 * about a millisecond and vary in length, so that they cannot fall in step with the sampling. */
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

/* The same instructions at the same alignment are equally fast, for an emulator too. */
#define MEASURED __attribute__((noinline, no_icf, aligned(256)))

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

void three_parts(uint32_t iterations);
void one_part(uint32_t iterations);

MEASURED void three_parts(uint32_t iterations)
{
    spin(iterations);
}

MEASURED void one_part(uint32_t iterations)
{
    spin(iterations);
}

int main(int argc, char **argv)
{
    double seconds = argc > 1 ? strtod(argv[1], NULL) : 1;

    /* Under emulation, getting this far can take as long as was asked for. */
    const clock_t start = clock();
    while ((double)(clock() - start) / CLOCKS_PER_SEC < seconds) {
        uint32_t part = SHORTEST_PART + (uint32_t)random() % PART_SPREAD;

        three_parts(3 * part);
        one_part(part);
    }
    return 0;
}
