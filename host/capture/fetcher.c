#include "host/capture/fetcher.h"

enum {
    /* A runtime goes on compiling, so its list of names is fetched again. */
    ROUNDS_PER_JIT_PULL = 5
};

struct Fetcher {
    Device device; /* the user's, with another session and no console */
    Puller puller;
    GThreadPool *pool;
    unsigned rounds;
    int is_busy;   /* atomic */
    char *problem; /* atomic, and set once */
};

static void pull(void *data, void *context)
{
    Fetcher *fetcher = context;
    Profile *wanted = data;
    for (uint32_t i = 0; i < wanted->binaries.count; i++)
        if (wanted->binaries.at[i].key.kind == BINARY_JIT &&
            fetcher->rounds % ROUNDS_PER_JIT_PULL == 0)
            puller_forget(&fetcher->puller, &wanted->binaries.at[i].key);
    fetcher->rounds++;
    g_autoptr(GError) error = NULL;
    WireFrame frame;
    bool improved;
    /* Unread answers to pings would in time fill the stream. */
    if (session_receive(fetcher->device.session, 0, -1, &frame, &error) == RECEIVED_ERROR ||
        !puller_pull(&fetcher->puller, wanted, &improved, &error))
        g_atomic_pointer_set(&fetcher->problem, g_strdup(error->message));
    profile_free(wanted);
    g_atomic_int_set(&fetcher->is_busy, false);
}

Fetcher *fetcher_start(Device *device, const Symfs *symfs, const char *recording_id, GError **error)
{
    Session *session = device_start_another_agent(device, error);
    if (!session)
        return NULL;
    Fetcher *fetcher = g_new0(Fetcher, 1);
    fetcher->device = (Device){.link = device->link, .session = session};
    fetcher->puller = puller_make(&fetcher->device, symfs, recording_id);
    fetcher->pool = g_thread_pool_new(pull, fetcher, 1, TRUE, NULL);
    return fetcher;
}

void fetcher_free(Fetcher *fetcher)
{
    if (g_atomic_int_get(&fetcher->is_busy))
        session_cut(fetcher->device.session);
    g_thread_pool_free(fetcher->pool, FALSE, TRUE);
    puller_clear(&fetcher->puller);
    session_free(fetcher->device.session);
    g_free(fetcher->problem);
    g_free(fetcher);
}

bool fetcher_ask(Fetcher *fetcher, const Profile *profile)
{
    if (g_atomic_int_get(&fetcher->is_busy) || fetcher_problem(fetcher))
        return false;
    Profile *wanted = profile_new((ProfileDetail){0});
    for (uint32_t i = 0; i < profile->binaries.count; i++) {
        const ProfileBinary *binary = &profile->binaries.at[i];
        profile_add_binary(wanted, binary->name, &binary->key, binary->is_kernel);
    }
    g_atomic_int_set(&fetcher->is_busy, true);
    g_thread_pool_push(fetcher->pool, wanted, NULL);
    return true;
}

const char *fetcher_problem(Fetcher *fetcher)
{
    return g_atomic_pointer_get(&fetcher->problem);
}
