#include "host/analyze/pack.h"

#include "host/object/bundle.h"
#include "host/perfdata/input.h"

/* Branches lead into binaries that no stack may pass through. */
static bool has_branches(const PerfFile *file)
{
    for (uint32_t i = 0; i < file->event_count; i++)
        if (file->events[i].attr.sample_type & PERF_SAMPLE_BRANCH_STACK)
            return true;
    return cursor_left(&file->features[FEATURE_AUXTRACE]) > 0;
}

static GTree *gather(Analysis *analysis, const Profile *profile, bool all_binaries,
                     const Console *console, GError **error)
{
    BinarySet *set = analysis_binary_set(analysis);
    g_autoptr(GPtrArray) all = analysis_list_binaries(analysis);
    g_autoptr(GPtrArray) wanted = g_ptr_array_new();
    g_autoptr(GHashTable) paths = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t i = 0; i < profile->binaries.count; i++) {
        const BinaryKey *key = &profile->binaries.at[i].key;
        if (key->kind == BINARY_FILE && !identity_is_known(&key->identity))
            g_hash_table_add(paths, (char *)key->path);
        else
            g_ptr_array_add(wanted, binary_set_get(set, key));
    }
    /* To a profile, the files of one path are one binary unless they have identities. */
    const bool wants_all = all_binaries || has_branches(analysis_file(analysis));
    for (guint i = 0; i < all->len; i++)
        if (wants_all || g_hash_table_contains(paths, binary_key(all->pdata[i])->path))
            g_ptr_array_add(wanted, all->pdata[i]);
    g_autoptr(GPtrArray) left_out = g_ptr_array_new();
    GTree *files = bundle_gather(set, wanted, all, left_out, error);
    for (guint i = 0; files && i < left_out->len; i++)
        console_notice(console,
                       "left out %s, since the recording has no build id to know it by elsewhere",
                       binary_name(left_out->pdata[i]));
    return files;
}

static bool add_input(GTree *files, const char *name, const char *path, GError **error)
{
    GBytes *bytes = input_map(path, error);
    if (bytes)
        g_tree_insert(files, g_strdup(name), bytes);
    return bytes;
}

static bool add_recording(GTree *files, const char *path, GError **error)
{
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    if (!folder)
        return add_input(files, ARCHIVE_RECORDING, path, error);
    for (const char *name; (name = g_dir_read_name(folder));) {
        g_autofree char *part = g_build_filename(path, name, NULL);
        g_autofree char *member = g_build_filename(ARCHIVE_RECORDING, name, NULL);
        if (g_regex_match_simple("^data(\\.[0-9]+)?$", name, 0, 0) &&
            !add_input(files, member, part, error))
            return false;
    }
    return true;
}

static bool write_files(GTree *files, const char *path, const Console *console, GError **error)
{
    g_autoptr(ArchiveWriter) writer = archive_writer_new(path, error);
    bool written = writer != NULL;
    int number = 0;
    for (GTreeNode *node = g_tree_node_first(files); written && node;
         node = g_tree_node_next(node)) {
        console_progress(console, "packing file %d of %d", ++number, g_tree_nnodes(files));
        written = archive_writer_add(writer, g_tree_node_key(node), g_tree_node_value(node), error);
    }
    console_progress_end(console);
    return written && archive_writer_finish(writer, error);
}

Profile *pack_recording(const PackOptions *options, const Console *console, unsigned *file_count,
                        GError **error)
{
    g_autoptr(Analysis) analysis = analysis_open(options->input, &options->paths, error);
    const AnalysisOptions whole_stacks = {0};
    g_autoptr(Profile) profile = profile_new(whole_stacks.detail);
    if (!analysis || !analysis_add_to(analysis, &whole_stacks, profile, error))
        return NULL;
    g_autoptr(GTree) files = gather(analysis, profile, options->all_binaries, console, error);
    if (!files)
        return NULL;
    *file_count = (unsigned)g_tree_nnodes(files);
    const Archive *earlier = analysis_file(analysis)->archive;
    g_autofree char *recording = earlier
                                     ? g_build_filename(earlier->folder, ARCHIVE_RECORDING, NULL)
                                     : g_strdup(options->input);
    return add_recording(files, recording, error) &&
                   write_files(files, options->output, console, error)
               ? g_steal_pointer(&profile)
               : NULL;
}
