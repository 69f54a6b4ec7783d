/* The device's kallsyms and module list in the symfs, and the kernel's mappings in a recording. */
#pragma once

#include "host/device/device.h"
#include "symfs/writer.h"

typedef struct {
    char *id;     /* see symfs_kernel_path */
    char *layout; /* see WIRE_READ_KERNEL */
    uint64_t pulled_bytes;
} KernelCapture;

void kernel_capture_clear(KernelCapture *capture);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(KernelCapture, kernel_capture_clear)

/* Transfers nothing if the symfs already holds this boot with these modules. Fails with
 * STATUS_REFUSED, the cause and the remedy, if the device hides its addresses. */
bool kernel_capture(Device *device, const Symfs *symfs, KernelCapture *capture, GError **error);

/* For g_free. NULL if neither the symfs nor the cache has this kernel. */
char *kernel_find_layout(const Symfs *symfs, const char *id);

/* Stores the answer to WIRE_READ_KERNEL. */
bool kernel_store(const Symfs *symfs, Buffer *kallsyms, Cursor reply, KernelCapture *capture,
                  GError **error);

/* Shows an earlier capture in the view. False if neither the symfs nor the cache has it. */
bool kernel_show(const Symfs *symfs, const char *id);

/* perf insists that the file given to --kallsyms exists, even without kernel samples. */
void kernel_show_nothing(const Symfs *symfs);

/* Appends a mapping record for the kernel and each module of `layout`. With `earlier`, the layout
 * that was already written, only for what has changed since. */
void kernel_put_mappings(const char *layout, const char *earlier, Buffer *out);
