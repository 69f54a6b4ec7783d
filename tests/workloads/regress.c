/* Usage: regress ROUNDS PERCENT
 *
 * Does a fixed amount of work, a fifth of it in `changed`, which PERCENT makes that much slower.
 * Work is counted in CPU time, so it costs the same on a busy machine. */
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

enum {
    PART_MICROSECONDS = 2000,
    STEPS_BETWEEN_LOOKS = 20000,
};

static inline __attribute__((always_inline)) void spin(long microseconds)
{
    uint32_t value = 3;
    for (const clock_t end = clock() + microseconds; clock() < end;) {
        for (int i = 0; i < STEPS_BETWEEN_LOOKS; i++) {
            value *= value;
            __asm__ volatile("" : "+r"(value));
        }
    }
}

void steady(void);
void changed(long percent);

__attribute__((noinline)) void steady(void)
{
    spin(4L * PART_MICROSECONDS);
}

__attribute__((noinline)) void changed(long percent)
{
    spin(PART_MICROSECONDS * (100 + percent) / 100);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    for (long rounds = strtol(argv[1], NULL, 10); rounds > 0; rounds--) {
        steady();
        changed(strtol(argv[2], NULL, 10));
    }
    return 0;
}
