/* GLib synchronizes with futexes and atomics of its own, which ThreadSanitizer cannot see. These
 * wrappers tell it the order that each call guarantees, and no more. */
#include <glib.h>

void __tsan_acquire(void *address);
void __tsan_release(void *address);
void AnnotateIgnoreWritesBegin(const char *file, int line);
void AnnotateIgnoreWritesEnd(const char *file, int line);

#define WRAP(name) __typeof__(name) __real_##name, __wrap_##name

/* GLib makes these strings on first use, under a lock inside it. */
__attribute__((constructor)) static void make_shared_strings(void)
{
    g_get_home_dir();
    g_get_tmp_dir();
    g_get_user_cache_dir();
}

WRAP(g_mutex_lock);
void __wrap_g_mutex_lock(GMutex *mutex)
{
    __real_g_mutex_lock(mutex);
    __tsan_acquire(mutex);
}

WRAP(g_mutex_trylock);
gboolean __wrap_g_mutex_trylock(GMutex *mutex)
{
    const gboolean locked = __real_g_mutex_trylock(mutex);
    if (locked)
        __tsan_acquire(mutex);
    return locked;
}

WRAP(g_mutex_unlock);
void __wrap_g_mutex_unlock(GMutex *mutex)
{
    __tsan_release(mutex);
    __real_g_mutex_unlock(mutex);
}

WRAP(g_cond_wait);
void __wrap_g_cond_wait(GCond *condition, GMutex *mutex)
{
    __tsan_release(mutex);
    __real_g_cond_wait(condition, mutex);
    __tsan_acquire(mutex);
}

WRAP(g_cond_wait_until);
gboolean __wrap_g_cond_wait_until(GCond *condition, GMutex *mutex, gint64 deadline)
{
    __tsan_release(mutex);
    const gboolean signalled = __real_g_cond_wait_until(condition, mutex, deadline);
    __tsan_acquire(mutex);
    return signalled;
}

/* Whoever drops the last reference comes after all who held one. */
static _Thread_local GDestroyNotify clear_box;

static void acquire_and_clear(void *box)
{
    __tsan_acquire(box);
    clear_box(box);
}

WRAP(g_atomic_rc_box_release_full);
void __wrap_g_atomic_rc_box_release_full(void *box, GDestroyNotify clear)
{
    __tsan_release(box);
    clear_box = clear;
    __real_g_atomic_rc_box_release_full(box, acquire_and_clear);
}

/* A task comes after its push, and the pool's end after its tasks. The pool's own memory changes
 * threads under a lock inside GLib, so what these calls do to it goes unwatched. */
#define UNWATCHED(statement)                                                                       \
    do {                                                                                           \
        AnnotateIgnoreWritesBegin(__FILE__, __LINE__);                                             \
        statement;                                                                                 \
        AnnotateIgnoreWritesEnd(__FILE__, __LINE__);                                               \
    } while (0)

typedef struct {
    GFunc run;
    void *context;
} PoolWork;

static void run_task(void *task, void *data)
{
    __tsan_acquire(task);
    PoolWork *work = data;
    work->run(task, work->context);
    __tsan_release(work);
}

WRAP(g_thread_pool_new);
GThreadPool *__wrap_g_thread_pool_new(GFunc run, void *context, int threads, gboolean exclusive,
                                      GError **error)
{
    PoolWork *work = g_memdup2(&(PoolWork){run, context}, sizeof *work);
    GThreadPool *pool;
    UNWATCHED(pool = __real_g_thread_pool_new(run_task, work, threads, exclusive, error));
    return pool;
}

WRAP(g_thread_pool_push);
gboolean __wrap_g_thread_pool_push(GThreadPool *pool, void *task, GError **error)
{
    __tsan_release(task);
    gboolean pushed;
    UNWATCHED(pushed = __real_g_thread_pool_push(pool, task, error));
    return pushed;
}

WRAP(g_thread_pool_free);
void __wrap_g_thread_pool_free(GThreadPool *pool, gboolean at_once, gboolean waits)
{
    PoolWork *work;
    UNWATCHED(work = pool->user_data);
    UNWATCHED(__real_g_thread_pool_free(pool, at_once, waits));
    __tsan_acquire(work);
    g_free(work);
}
