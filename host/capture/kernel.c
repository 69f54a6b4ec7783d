#include "host/capture/kernel.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "proto/records.h"

enum {
    MAX_KALLSYMS_SIZE = 256 << 20,
    MAX_MODULES = 8192,
};

/* The layout is written last, and so says that the others are whole. */
static const char *const kernel_files[] = {"kallsyms", "modules", "layout"};

void kernel_capture_clear(KernelCapture *capture)
{
    g_clear_pointer(&capture->id, g_free);
    g_clear_pointer(&capture->layout, g_free);
}

static char *read_layout(const char *store, const char *id)
{
    g_autofree char *kallsyms = symfs_kernel_path(store, id, "kallsyms");
    g_autofree char *path = symfs_kernel_path(store, id, "layout");
    char *layout = NULL;
    if (g_file_test(kallsyms, G_FILE_TEST_IS_REGULAR))
        g_file_get_contents(path, &layout, NULL, NULL);
    return layout;
}

static bool copy_from_cache(const Symfs *symfs, const char *id)
{
    g_autofree char *layout = symfs->cache_store ? read_layout(symfs->cache_store, id) : NULL;
    for (size_t i = 0; layout && i < G_N_ELEMENTS(kernel_files); i++) {
        g_autofree char *source = symfs_kernel_path(symfs->cache_store, id, kernel_files[i]);
        g_autofree char *path = symfs_kernel_path(symfs->store, id, kernel_files[i]);
        g_autoptr(SymfsFile) file = symfs_file_begin(path, NULL);
        if (!file || !symfs_file_copy_from(file, source, NULL) || !symfs_file_commit(file, NULL))
            return false;
    }
    return layout != NULL;
}

char *kernel_find_layout(const Symfs *symfs, const char *id)
{
    char *layout = read_layout(symfs->store, id);
    return layout || !copy_from_cache(symfs, id) ? layout : read_layout(symfs->store, id);
}

bool kernel_show(const Symfs *symfs, const char *id)
{
    g_autofree char *layout = kernel_find_layout(symfs, id);
    for (size_t i = 0; layout && i < G_N_ELEMENTS(kernel_files) - 1; i++) {
        g_autofree char *stored = symfs_kernel_path(symfs->store, id, kernel_files[i]);
        symfs_show_latest(symfs, stored, kernel_files[i]);
    }
    return layout != NULL;
}

void kernel_show_nothing(const Symfs *symfs)
{
    g_autofree char *path = g_build_filename(symfs->view, "kallsyms", NULL);
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        g_file_set_contents(path, "", 0, NULL);
}

static bool collect_kallsyms(void *context, Cursor data, GError **error)
{
    Buffer *kallsyms = context;
    buffer_put(kallsyms, data.at, cursor_left(&data));
    return kallsyms->size <= MAX_KALLSYMS_SIZE ||
           FAIL(error, STATUS_REFUSED, "the device's kallsyms is larger than 256 MiB");
}

static void explain_hidden(Device *device, const GError *refusal, GError **error)
{
    if (device_info(device)->android_api && device_info(device)->numbers.uid) {
        error_set(error, STATUS_REFUSED,
                  "Android lets only root read /proc/kallsyms; use --root on a userdebug or rooted "
                  "phone");
        return;
    }
    g_autofree char *level = session_read_value(device->session, "/proc/sys/kernel/kptr_restrict");
    error_set(error, STATUS_REFUSED, "%s (kernel.kptr_restrict is %s); %s", refusal->message,
              level ? level : "unreadable",
              device_info(device)->numbers.uid
                  ? "use --root"
                  : "even root may not read them here, as in a container "
                    "without CAP_SYSLOG; lower that setting by hand");
}

bool kernel_store(const Symfs *symfs, Buffer *kallsyms, Cursor reply, KernelCapture *capture,
                  GError **error)
{
    g_free(capture->id);
    capture->id = g_strdup(cursor_string(&reply));
    const char *modules = cursor_string(&reply);
    capture->layout = g_strdup(cursor_string(&reply));
    const char *const contents[] = {buffer_text(kallsyms), modules, capture->layout};
    for (size_t i = 0; i < G_N_ELEMENTS(kernel_files); i++) {
        g_autofree char *path = symfs_kernel_path(symfs->store, capture->id, kernel_files[i]);
        if (!symfs_store_bytes(path, contents[i], strlen(contents[i]), error))
            return false;
        capture->pulled_bytes += strlen(contents[i]);
    }
    return true;
}

static bool transfer(Device *device, const Symfs *symfs, KernelCapture *capture, GError **error)
{
    AUTO_BUFFER kallsyms = {0};
    Cursor reply;
    g_autoptr(GError) refusal = NULL;
    if (!session_request(device->session, WIRE_READ_KERNEL, NULL,
                         &(DataSink){collect_kallsyms, &kallsyms}, &reply, &refusal)) {
        /* The agent may have died with kptr_restrict lowered, or failed to put it back. */
        device->may_hold_settings |= error_status(refusal) != STATUS_REFUSED;
        if (error_status(refusal) == STATUS_REFUSED &&
            session_last_failure(device->session).cause == CAUSE_HIDDEN_KERNEL)
            explain_hidden(device, refusal, error);
        else
            g_propagate_error(error, g_steal_pointer(&refusal));
        return false;
    }
    return kernel_store(symfs, &kallsyms, reply, capture, error);
}

/* Containers share a kernel, and their jobs may all ask at once. */
static bool transfer_once(Device *device, const Symfs *symfs, KernelCapture *capture,
                          GError **error)
{
    g_autofree char *path = symfs_kernel_path(symfs->store, capture->id, "turn");
    g_autoptr(SymfsFile) turn = symfs_file_begin(path, NULL);
    capture->layout = read_layout(symfs->store, capture->id);
    return capture->layout || transfer(device, symfs, capture, error);
}

bool kernel_capture(Device *device, const Symfs *symfs, KernelCapture *capture, GError **error)
{
    Cursor reply;
    if (!session_request(device->session, WIRE_KERNEL_ID, NULL, NULL, &reply, error))
        return false;
    capture->id = g_strdup(cursor_string(&reply));
    capture->layout = kernel_find_layout(symfs, capture->id);
    if (!capture->layout && !transfer_once(device, symfs, capture, error)) {
        kernel_capture_clear(capture);
        return false;
    }
    kernel_show(symfs, capture->id);
    return true;
}

typedef struct {
    char name[64];
    uint64_t start, end;
    Identity build_id;
    bool is_module;
} Region;

static Identity parse_build_id(const char *hex)
{
    uint8_t bytes[IDENTITY_MAX_SIZE];
    size_t size = 0;
    for (; size < sizeof bytes && g_ascii_isxdigit(hex[0]) && g_ascii_isxdigit(hex[1]); hex += 2)
        bytes[size++] = (uint8_t)(g_ascii_xdigit_value(hex[0]) << 4 | g_ascii_xdigit_value(hex[1]));
    return identity_from_build_id(bytes, size);
}

static int compare_regions(const void *left, const void *right)
{
    const Region *a = left;
    const Region *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

static GArray *parse_layout(const char *layout)
{
    GArray *regions = g_array_new(FALSE, FALSE, sizeof(Region));
    g_auto(GStrv) lines = g_strsplit(layout ? layout : "", "\n", -1);
    for (char **line = lines; *line && regions->len <= MAX_MODULES; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, " ", -1);
        if (g_strv_length(fields) != 4)
            continue;
        Region region = {.start = g_ascii_strtoull(fields[1], NULL, 16),
                         .end = g_ascii_strtoull(fields[2], NULL, 16),
                         .build_id = parse_build_id(fields[3]),
                         .is_module = line != lines};
        g_strlcpy(region.name, fields[0], sizeof region.name);
        g_array_append_val(regions, region);
    }
    /* Since Linux 6.4 a module's size also counts its data, which lies elsewhere. */
    g_array_sort(regions, compare_regions);
    for (guint i = 1; i < regions->len; i++) {
        Region *previous = &g_array_index(regions, Region, i - 1);
        previous->end = MIN(previous->end, previous[1].start);
    }
    return regions;
}

static void put_mapping(const Region *region, Buffer *out)
{
    g_autofree char *path =
        g_strdup_printf(region->is_module ? "[%s]" : "[kernel.kallsyms]%s", region->name);
    const RecordMapping mapping = {.misc = PERF_RECORD_MISC_KERNEL,
                                   .start = region->start,
                                   .length = region->end - region->start,
                                   .pgoff = region->is_module ? 0 : region->start,
                                   .identity = region->build_id,
                                   .prot = PROT_READ | PROT_EXEC,
                                   .path = path};
    records_put_mapping(out, &mapping, &(RecordTrailer){.pid = UINT32_MAX, .id = RECORDS_FIRST_ID});
}

static bool is_same_code(const Region *a, const Region *b)
{
    return a->start == b->start && strcmp(a->name, b->name) == 0 &&
           memcmp(&a->build_id, &b->build_id, sizeof a->build_id) == 0;
}

static bool holds_same_code(const GArray *regions, const Region *region)
{
    for (guint i = 0; i < regions->len; i++)
        if (is_same_code(&g_array_index(regions, Region, i), region))
            return true;
    return false;
}

void kernel_put_mappings(const char *layout, const char *earlier, Buffer *out)
{
    g_autoptr(GArray) now = parse_layout(layout);
    g_autoptr(GArray) before = parse_layout(earlier);
    for (guint i = 0; i < now->len; i++)
        if (!holds_same_code(before, &g_array_index(now, Region, i)))
            put_mapping(&g_array_index(now, Region, i), out);
    /* Nothing says when a module left, or what took its place, so its addresses get no name. */
    for (guint i = 0; i < before->len; i++) {
        const Region *old = &g_array_index(before, Region, i);
        if (!holds_same_code(now, old))
            put_mapping(&(Region){"unloaded-module", old->start, old->end, {0}, true}, out);
    }
}
