#include "host/capture/pull.h"

#include <inttypes.h>

#define MAX_FILE_SIZE (16ULL << 30)

typedef struct {
    Puller *puller;
    SymfsFile *file;
    const char *device_path;
} Transfer;

Puller puller_make(Device *device, const Symfs *symfs, const char *recording_id)
{
    return (Puller){
        device, symfs, recording_id, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        0,      0,     false};
}

void puller_clear(Puller *puller)
{
    g_clear_pointer(&puller->tried, g_hash_table_unref);
}

static bool take_data(void *context, Cursor data, GError **error)
{
    const Transfer *transfer = context;
    Puller *puller = transfer->puller;
    puller->bytes += cursor_left(&data);
    console_progress(puller->device->console, "pulling file %" PRIu64 ", %.1f MB in all: %s",
                     puller->files + 1, (double)puller->bytes / 1e6, transfer->device_path);
    if (symfs_file_size(transfer->file) > MAX_FILE_SIZE)
        return FAIL(error, STATUS_REFUSED, "%s is larger than 16 GiB", transfer->device_path);
    return symfs_file_write(transfer->file, data.at, cursor_left(&data), error);
}

static bool receive(Transfer *transfer, WireType type, const Buffer *request, Cursor *reply,
                    GError **error)
{
    Puller *puller = transfer->puller;
    if (!session_request(puller->device->session, type, request, &(DataSink){take_data, transfer},
                         reply, error))
        return false;
    puller->files += symfs_file_size(transfer->file) > 0;
    return true;
}

static bool receive_binary(Transfer *transfer, const Identity *identity, uint64_t held_size,
                           GError **error)
{
    AUTO_BUFFER request = {0};
    buffer_put(&request, &(WirePull){held_size, *identity, 0}, sizeof(WirePull));
    buffer_string(&request, transfer->device_path);
    Cursor reply;
    if (!receive(transfer, WIRE_PULL_BINARY, &request, &reply, error))
        return false;
    WirePulled pulled;
    cursor_read(&reply, &pulled, sizeof pulled);
    const Identity content = symfs_file_content(transfer->file);
    return !symfs_file_size(transfer->file) || identity_equal(&content, &pulled.content) ||
           FAIL(error, STATUS_NO_DEVICE,
                "cannot pull %s: its bytes were changed on the way; check the cable or network",
                transfer->device_path);
}

static bool copy_from_cache(const Symfs *symfs, const Identity *identity, const char *path,
                            GError **error)
{
    if (!symfs->cache_store || symfs_binary_size(symfs->cache_store, identity) <=
                                   symfs_binary_size(symfs->store, identity))
        return true;
    g_autofree char *source = symfs_binary_path(symfs->cache_store, identity);
    g_autoptr(SymfsFile) file = symfs_file_begin(path, error);
    return file && symfs_file_copy_from(file, source, error) && symfs_file_commit(file, error);
}

/* A stripped file and its unstripped twin share a build id, so the device is asked even for a file
 * that we hold, and sends it if it has the larger one. */
static bool pull_identified(Puller *puller, const BinaryKey *key, GError **error)
{
    const Symfs *symfs = puller->symfs;
    g_autofree char *path = symfs_binary_path(symfs->store, &key->identity);
    if (!copy_from_cache(symfs, &key->identity, path, error))
        return false;
    g_autoptr(SymfsFile) file = symfs_file_begin(path, error);
    if (!file)
        return false;
    const uint64_t held_size = symfs_binary_size(symfs->store, &key->identity);
    g_autoptr(GError) cause = NULL;
    const bool wanted = !held_size || key->identity.kind == IDENTITY_BUILD_ID;
    if (wanted &&
        !receive_binary(&(Transfer){puller, file, key->path}, &key->identity, held_size, &cause)) {
        if (!held_size || error_status(cause) != STATUS_REFUSED) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return false;
        }
    } else if (symfs_file_size(file)) {
        const Identity received = symfs_file_identity(file);
        if (!identity_equal(&received, &key->identity))
            return FAIL(error, STATUS_REFUSED, "%s changed while it was sent", key->path);
        if (!symfs_file_commit(file, error))
            return false;
    }
    symfs_show_binary(symfs, path, key->path);
    if (key->kind == BINARY_VDSO) {
        /* perf looks for the vdso by build id only. */
        const IdentityText id = identity_text(&key->identity);
        g_autofree char *by_id = g_strdup_printf(".debug/.build-id/%.2s/%s", id.text, id.text + 2);
        symfs_show_binary(symfs, path, by_id);
    }
    return true;
}

/* Another tool's recording may give only a path. The view is then the only way to the file. */
static bool pull_by_path(Puller *puller, const BinaryKey *key, GError **error)
{
    /* No file is larger than this, so the answer is only its identity. */
    AUTO_BUFFER request = {0};
    buffer_put(&request, &(WirePull){.held_size = UINT64_MAX}, sizeof(WirePull));
    buffer_string(&request, key->path);
    Cursor reply;
    if (!session_request(puller->device->session, WIRE_PULL_BINARY, &request, NULL, &reply, error))
        return false;
    BinaryKey found = *key;
    cursor_read(&reply, &found.identity, sizeof found.identity);
    if (!identity_is_known(&found.identity) || found.identity.size > IDENTITY_MAX_SIZE)
        return FAIL(error, STATUS_REFUSED, "the device cannot identify %s", key->path);
    return pull_identified(puller, &found, error);
}

static bool pull_jit_file(Puller *puller, const BinaryKey *key, SymfsJitKind kind, GError **error)
{
    const Symfs *symfs = puller->symfs;
    g_autofree char *path = symfs_jit_path(
        symfs->store, puller->recording_id ? puller->recording_id : "other", key->pid, kind);
    g_autoptr(SymfsFile) file = symfs_file_begin(path, error);
    if (!file)
        return false;
    AUTO_BUFFER request = {0};
    buffer_put(&request, &(WireJitPull){key->pid, kind == SYMFS_JITDUMP}, sizeof(WireJitPull));
    g_autoptr(GError) cause = NULL;
    if (!receive(&(Transfer){puller, file, key->path}, WIRE_PULL_JIT, &request, NULL, &cause)) {
        if (error_status(cause) == STATUS_REFUSED)
            return true; /* most processes have neither file */
        g_propagate_error(error, g_steal_pointer(&cause));
        return false;
    }
    if (!symfs_file_commit(file, error))
        return false;
    g_autofree char *shown = g_strdup_printf("/tmp/perf-%u.map", key->pid);
    if (kind == SYMFS_PERF_MAP)
        symfs_show_latest(symfs, path, shown);
    return true;
}

static bool pull_binary(Puller *puller, const BinaryKey *key, GError **error)
{
    if (key->kind == BINARY_JIT)
        return puller->skips_jit_files || (pull_jit_file(puller, key, SYMFS_PERF_MAP, error) &&
                                           pull_jit_file(puller, key, SYMFS_JITDUMP, error));
    if (key->kind != BINARY_FILE && key->kind != BINARY_VDSO)
        return true;
    if (identity_is_known(&key->identity))
        return pull_identified(puller, key, error);
    return key->identity.kind != IDENTITY_NONE || puller->recording_id ||
           pull_by_path(puller, key, error);
}

static char *tried_name(const BinaryKey *key)
{
    return g_strconcat(identity_text(&key->identity).text, key->path, NULL);
}

void puller_forget(Puller *puller, const BinaryKey *key)
{
    g_autofree char *name = tried_name(key);
    g_hash_table_remove(puller->tried, name);
}

static bool pull_once(Puller *puller, const BinaryKey *key, GError **error)
{
    g_autoptr(GError) cause = NULL;
    if (!g_hash_table_add(puller->tried, tried_name(key)) || pull_binary(puller, key, &cause))
        return true;
    if (error_status(cause) != STATUS_REFUSED) {
        g_propagate_error(error, g_steal_pointer(&cause));
        return false;
    }
    console_notice(puller->device->console, "not pulled: %s", cause->message);
    return true;
}

bool puller_pull(Puller *puller, const Profile *profile, bool *improved, GError **error)
{
    const uint64_t files_before = puller->files;
    bool pulled = true;
    for (uint32_t i = 0; i < profile->binaries.count && pulled; i++)
        pulled = pull_once(puller, &profile->binaries.at[i].key, error);
    console_progress_end(puller->device->console);
    *improved = puller->files > files_before;
    return pulled;
}

bool puller_pull_startup_code(Puller *puller, Analysis *analysis, GError **error)
{
    g_autoptr(GRegex) loader =
        g_regex_new("/(ld-[^/]*\\.so[.0-9]*|linker(64)?)$", G_REGEX_RAW, 0, NULL);
    g_autoptr(GPtrArray) mapped = analysis_list_binaries(analysis);
    bool pulled = true;
    for (guint i = 0; i < mapped->len && pulled; i++) {
        const BinaryKey *key = binary_key(mapped->pdata[i]);
        if (key->kind == BINARY_VDSO || g_regex_match(loader, key->path, 0, NULL))
            pulled = pull_once(puller, key, error);
    }
    console_progress_end(puller->device->console);
    return pulled;
}

static bool has_unserved_file(const Profile *profile)
{
    for (uint32_t i = 0; i < profile->binaries.count; i++)
        if (!profile->binaries.at[i].is_served &&
            identity_is_known(&profile->binaries.at[i].key.identity) &&
            !profile->binaries.at[i].is_kernel)
            return true;
    return false;
}

bool puller_complete(Puller *puller, const char *path, const SymbolPaths *paths, Profile **profile,
                     GError **error)
{
    for (;;) {
        const guint tried_before = g_hash_table_size(puller->tried);
        bool improved;
        const bool pulled = puller_pull(puller, *profile, &improved, error);
        /* Another job may have stored what we lacked, while we waited for it. */
        improved |= g_hash_table_size(puller->tried) > tried_before && has_unserved_file(*profile);
        Profile *better =
            improved ? analyze(path, paths, &(AnalysisOptions){0}, pulled ? error : NULL) : NULL;
        if (better) {
            profile_free(*profile);
            *profile = better;
        }
        if (!pulled || !better)
            return pulled && !improved;
    }
}
