#include "host/capture/needs.h"

#include "host/perfdata/file.h"
#include "symfs/usage.h"

void needs_note(const Symfs *symfs, const char *recording, const Profile *profile)
{
    g_autoptr(GPtrArray) stored = g_ptr_array_new_with_free_func(g_free);
    for (uint32_t i = 0; i < profile->binaries.count; i++) {
        const Identity *identity = &profile->binaries.at[i].key.identity;
        if (identity_is_known(identity))
            g_ptr_array_add(stored, symfs_binary_path(symfs->store, identity));
    }
    g_autoptr(PerfFile) file =
        g_file_test(recording, G_FILE_TEST_IS_REGULAR) ? perf_file_open(recording, NULL) : NULL;
    const Notes *notes = file ? file->notes : NULL;
    if (notes && notes->kernel_id)
        g_ptr_array_add(stored, symfs_kernel_path(symfs->store, notes->kernel_id, NULL));
    if (notes) {
        g_autofree char *map = symfs_jit_path(symfs->store, notes->recording_id, 0, SYMFS_PERF_MAP);
        g_ptr_array_add(stored, g_path_get_dirname(map));
    }
    usage_note_recording(symfs->store, recording, stored);
}
