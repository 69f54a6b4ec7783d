#include "host/base/parallel.h"

#include <glib.h>
#include <stdatomic.h>

enum {
    DEFAULT_MAX_THREADS = 8
};

typedef struct {
    uint32_t count;
    atomic_uint next;
    void (*work)(void *context, uint32_t index);
    void *context;
} Loop;

uint32_t parallel_default_threads(void)
{
    return MIN(g_get_num_processors(), DEFAULT_MAX_THREADS);
}

static void *run_loop(void *data)
{
    Loop *loop = data;
    for (uint32_t index; (index = atomic_fetch_add(&loop->next, 1)) < loop->count;)
        loop->work(loop->context, index);
    return NULL;
}

void parallel_for(uint32_t count, uint32_t threads, void (*work)(void *context, uint32_t index),
                  void *context)
{
    Loop loop = {count, 0, work, context};
    g_autoptr(GPtrArray) helpers = g_ptr_array_new();
    for (uint32_t i = 1; i < MIN(count, threads); i++) {
        GThread *helper = g_thread_try_new("analyze", run_loop, &loop, NULL);
        if (helper)
            g_ptr_array_add(helpers, helper);
    }
    run_loop(&loop);
    for (guint i = 0; i < helpers->len; i++)
        g_thread_join(helpers->pdata[i]);
}
