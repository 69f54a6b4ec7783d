#include "host/base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>

enum {
    DEFAULT_MAX_THREADS = 8,
    MIN_PARALLEL_SORT = 4096,
};

typedef struct {
    uint32_t count;
    atomic_uint next;
    void (*work)(void *context, uint32_t index);
    void *context;
    cpu_set_t cpus; /* that this process may use; none if unknown */
} Loop;

uint32_t parallel_default_threads(void)
{
    return MIN(g_get_num_processors(), DEFAULT_MAX_THREADS);
}

static void run_loop(Loop *loop)
{
    for (uint32_t index; (index = atomic_fetch_add(&loop->next, 1)) < loop->count;)
        loop->work(loop->context, index);
}

static void *help(void *data)
{
    Loop *loop = data;
    sched_setaffinity(0, sizeof loop->cpus, &loop->cpus);
    run_loop(loop);
    return NULL;
}

/* In a virtual machine, Linux often starts a thread on its parent's CPU though others are idle, and
 * moves it only many milliseconds later. So helpers start anywhere else, and then free themselves.
 */
static uint32_t start_helpers(Loop *loop, pthread_t *helpers, uint32_t wanted)
{
    sched_getaffinity(0, sizeof loop->cpus, &loop->cpus);
    cpu_set_t others = loop->cpus;
    CPU_CLR(sched_getcpu(), &others);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (CPU_COUNT(&others))
        pthread_attr_setaffinity_np(&attributes, sizeof others, &others);
    uint32_t count = 0;
    while (count < wanted && pthread_create(&helpers[count], &attributes, help, loop) == 0)
        count++;
    pthread_attr_destroy(&attributes);
    return count;
}

void parallel_for(uint32_t count, uint32_t threads, void (*work)(void *context, uint32_t index),
                  void *context)
{
    Loop loop = {.count = count, .work = work, .context = context};
    const uint32_t wanted = MAX(MIN(count, threads), 1) - 1;
    g_autofree pthread_t *helpers = g_new(pthread_t, wanted);
    const uint32_t started = wanted ? start_helpers(&loop, helpers, wanted) : 0;
    run_loop(&loop);
    for (uint32_t i = 0; i < started; i++)
        pthread_join(helpers[i], NULL);
}

typedef struct {
    void **bounds[3]; /* of the two halves */
    GCompareDataFunc compare;
    void *data;
} Sort;

static void sort_half(void *context, uint32_t half)
{
    const Sort *sort = context;
    g_qsort_with_data(sort->bounds[half], (int)(sort->bounds[half + 1] - sort->bounds[half]),
                      sizeof(void *), sort->compare, sort->data);
}

void parallel_sort(GPtrArray *array, GCompareDataFunc compare, void *data)
{
    if (array->len < MIN_PARALLEL_SORT) {
        g_ptr_array_sort_with_data(array, compare, data);
        return;
    }
    g_autofree void **copy = g_memdup2(array->pdata, array->len * sizeof *copy);
    void **const middle = copy + array->len / 2;
    void **const end = copy + array->len;
    parallel_for(2, parallel_default_threads(), sort_half,
                 &(Sort){{copy, middle, end}, compare, data});
    void **left = copy;
    void **right = middle;
    for (guint i = 0; i < array->len; i++) {
        const bool is_left = right == end || (left < middle && compare(left, right, data) <= 0);
        array->pdata[i] = is_left ? *left++ : *right++;
    }
}
