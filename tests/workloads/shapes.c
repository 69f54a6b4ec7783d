/* Usage: shapes MODE ARGUMENTS...   Programs of the shapes that a recorder must cope with.
 *
 *   threads N SECONDS   N threads spin in `in_thread`, and then a late one in `in_late_thread`
 *   children N MS       N children, one after another, each spinning for MS
 *   faults N            N page faults, under a stack that is different every time
 *   naps N              N times: 2 ms of work, then 20 ms asleep in `napping`
 *   region CTL ACK      spins in `outside`, `inside` and `outside`, with sampling on for `inside`
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define DISTINCT __attribute__((noinline))

enum {
    MAX_THREADS = 256,
    NOISE_WORDS = 1024,
    NAP_US = 20000
};

static double thread_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* The constant keeps the compiler from merging its callers. */
static inline __attribute__((always_inline)) void spin(double seconds, unsigned mark)
{
    for (const double end = thread_seconds() + seconds; thread_seconds() < end;)
        for (unsigned i = 0; i < 20000; i++)
            __asm__ volatile("" : : "r"(mark));
}

DISTINCT static void *in_thread(void *seconds)
{
    spin(*(const double *)seconds, 1);
    return NULL;
}

DISTINCT static void *in_late_thread(void *seconds)
{
    spin(*(const double *)seconds, 2);
    return NULL;
}

DISTINCT static void outside(void)
{
    spin(0.1, 3);
}

DISTINCT static void inside(void)
{
    spin(0.1, 4);
}

DISTINCT static void napping(void)
{
    usleep(NAP_US);
    __asm__ volatile("");
}

static void threads(long count, double seconds)
{
    pthread_t ids[MAX_THREADS];
    for (long i = 0; i < count; i++)
        pthread_create(&ids[i], NULL, in_thread, &seconds);
    puts("running");
    fflush(stdout);
    for (long i = 0; i < count; i++)
        pthread_join(ids[i], NULL);
    pthread_create(&ids[0], NULL, in_late_thread, &seconds);
    pthread_join(ids[0], NULL);
}

static void children(long count, double milliseconds)
{
    for (long i = 0; i < count; i++) {
        if (fork() == 0) {
            spin(milliseconds / 1000, 5);
            _exit(0);
        }
        wait(NULL);
    }
}

static void faults(long count)
{
    volatile long noise[NOISE_WORDS];
    char *page = mmap(NULL, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (long i = 0; i < count; i++) {
        for (size_t word = 0; word < NOISE_WORDS; word++)
            noise[word] = random();
        *page = (char)noise[0];
        madvise(page, 1, MADV_DONTNEED);
    }
}

static void command(int control, int acks, const char *word)
{
    char ack[sizeof "ack\n"];
    if (dprintf(control, "%s\n", word) < 0 || read(acks, ack, sizeof ack) != sizeof ack ||
        memcmp(ack, "ack\n", sizeof ack) != 0)
        exit(1);
}

static void region(const char *control_path, const char *ack_path)
{
    const int control = open(control_path, O_WRONLY);
    const int acks = open(ack_path, O_RDONLY);
    command(control, acks, "ping");
    outside();
    command(control, acks, "enable");
    inside();
    command(control, acks, "disable");
    outside();
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    const long count = strtol(argv[2], NULL, 10);
    if (argc == 4 && strcmp(argv[1], "threads") == 0 && count <= MAX_THREADS)
        threads(count, strtod(argv[3], NULL));
    else if (argc == 4 && strcmp(argv[1], "children") == 0)
        children(count, strtod(argv[3], NULL));
    else if (argc == 4 && strcmp(argv[1], "region") == 0)
        region(argv[2], argv[3]);
    else if (strcmp(argv[1], "faults") == 0)
        faults(count);
    for (long i = 0; strcmp(argv[1], "naps") == 0 && i < count; i++) {
        spin(0.002, 6);
        napping();
    }
    return 0;
}
