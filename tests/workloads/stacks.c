/* Usage: stacks CPU-SECONDS
 *
 * Spends that time in each of several places that are hard to unwind from. Each has a function
 * in_PLACE, which is reached by main, outer, plugin_call and inner. Link it with plugin.c. On
 * 32-bit ARM, outer is ARM code and the rest is Thumb. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>

#include "tests/workloads/plugin.h"

#ifdef __arm__
#define OTHER_MODE __attribute__((target("arm")))
#else
#define OTHER_MODE
#endif

/* Makes `value` needed, and keeps the call before it from being a tail call. */
#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")

enum {
    DEEP_FRAMES = 21,
    DEEP_FRAME_SIZE = 1024,
};

static double seconds;

// NOLINTNEXTLINE(misc-no-recursion): depth is the point
static NOT_INLINED void descend(unsigned levels)
{
    char room[DEEP_FRAME_SIZE] = "text that must stay on the device";
    KEEP(room);
    if (levels > 1)
        descend(levels - 1);
    else
        repeat_for(seconds, plugin_run);
    KEEP(room);
}

static NOT_INLINED void in_deep(void)
{
    descend(DEEP_FRAMES);
    KEEP(0);
}

static NOT_INLINED uint32_t read_clock(uint32_t rounds)
{
    struct timespec now = {0};
    for (uint32_t i = 0; i < rounds / 100; i++)
        clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (uint32_t)now.tv_nsec;
}

static NOT_INLINED void in_vdso(void)
{
    repeat_for(seconds, read_clock);
}

static NOT_INLINED uint32_t call_often(uint32_t rounds)
{
    uint32_t sum = 0;
    for (uint32_t i = 0; i < rounds / 10; i++)
        sum += plugin_nothing(i);
    return sum;
}

static NOT_INLINED void in_plt(void)
{
    repeat_for(seconds, call_often);
}

static volatile sig_atomic_t was_handled;

static NOT_INLINED void handle(int number)
{
    repeat_for(seconds / 2, plugin_run);
    was_handled = number;
}

static void handle_with_info(int number, siginfo_t *info, void *context)
{
    (void)info, (void)context;
    handle(number);
}

/* A leaf, whose return address on ARM is only in the registers that the signal frame holds. */
static NOT_INLINED void await_signal(void)
{
    while (!was_handled)
        continue;
}

static NOT_INLINED void in_signal(void)
{
    /* 32-bit ARM has a kind of signal frame for each. */
    const struct sigaction actions[] = {
        {.sa_handler = handle},
        {.sa_sigaction = handle_with_info, .sa_flags = SA_SIGINFO},
    };
    for (size_t i = 0; i < sizeof actions / sizeof *actions; i++) {
        was_handled = 0;
        sigaction(SIGVTALRM, &actions[i], NULL);
        setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 5000}, NULL);
        await_signal();
    }
}

static NOT_INLINED void *in_thread(void *unused)
{
    repeat_for(seconds, plugin_run);
    return unused;
}

static NOT_INLINED uint32_t inner(uint32_t unused)
{
    in_deep();
    in_vdso();
    in_plt();
    in_signal();
    pthread_t thread;
    if (pthread_create(&thread, NULL, in_thread, NULL) == 0)
        pthread_join(thread, NULL);
    return unused;
}

static NOT_INLINED OTHER_MODE void outer(void)
{
    KEEP(plugin_call(inner, 0));
}

int main(int argc, char **argv)
{
    seconds = argc > 1 ? strtod(argv[1], NULL) : 1;
    outer();
    return 0;
}
