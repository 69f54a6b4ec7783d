#include <inttypes.h>

#include "host/base/text.h"
#include "host/capture/kernel.h"
#include "host/capture/needs.h"
#include "host/cli/record_summary.h"
#include "host/cli/run_flags.h"

/* Without a recording, kallsyms is the whole job, so a device that hides it is a failure. */
static bool pull_kernel(Puller *puller, const Notes *notes, bool required, GError **error)
{
    if (notes && (!notes->kernel_id || kernel_show(puller->symfs, notes->kernel_id)))
        return true;
    g_auto(KernelCapture) capture = {0};
    g_autoptr(GError) cause = NULL;
    if (kernel_capture(puller->device, puller->symfs, &capture, &cause)) {
        puller->files += capture.pulled_bytes > 0;
        puller->bytes += capture.pulled_bytes;
        if (notes && strcmp(notes->kernel_id, capture.id) != 0)
            console_notice(
                puller->device->console,
                "kernel frames will have no names: the device has rebooted or changed its "
                "modules since the recording; give report --vmlinux");
        return true;
    }
    if (required || error_status(cause) != STATUS_REFUSED) {
        g_propagate_error(error, g_steal_pointer(&cause));
        return false;
    }
    console_notice(puller->device->console, "kernel frames will have no names: %s", cause->message);
    return true;
}

static bool pull_binaries(Puller *puller, const char *input, const SymbolPaths *paths,
                          bool follows_code, GError **error)
{
    g_autoptr(Profile) profile = analyze(input, paths, &(AnalysisOptions){0}, error);
    if (!profile || !(follows_code ? puller_complete(puller, input, paths, &profile, error)
                                   : puller_pull(puller, profile, &(bool){0}, error)))
        return false;
    needs_note(puller->symfs, input, profile);
    return true;
}

static void print_summary(const Puller *puller, const char *input, const SymbolPaths *paths,
                          bool json)
{
    if (json) {
        printf("{\"pulled_files\": %" PRIu64 ", \"pulled_bytes\": %" PRIu64 "}\n", puller->files,
               puller->bytes);
        return;
    }
    g_autofree char *view = text_printable(puller->symfs->view);
    printf("Pulled %" PRIu64 " %s, %" PRIu64 " bytes, into %s\n", puller->files,
           puller->files == 1 ? "file" : "files", puller->bytes, view);
    g_autofree char *command = input ? report_command(input, paths) : NULL;
    if (command)
        printf("Full report: %s\n", command);
}

static Status run(Invocation *invocation, GError **error)
{
    const char *input =
        g_file_test(DEFAULT_RECORDING, G_FILE_TEST_EXISTS) ? DEFAULT_RECORDING : NULL;
    g_auto(SymbolPaths) paths = {0};
    bool json = false;
    const Option options[] = {
        {"input", 'i', OPTION_STRING, &input, "FILE",
         "the recording (default: perf.data, if there is one)"},
        {"symfs", 0, OPTION_STRING, &paths.symfs, "DIR", "pull into DIR instead of the cache"},
        {"symdir", 0, OPTION_LIST, &paths.symdirs, "DIR",
         "also search DIR for unwind tables, by build id"},
        {"json", 0, OPTION_FLAG, &json, NULL, "print the totals as JSON"},
        {0}};
    if (!cli_parse(invocation, (const Option *[]){options, NULL}, error) ||
        !symdirs_check(paths.symdirs, error))
        return STATUS_OK;
    g_autoptr(Analysis) recording = input ? analysis_open(input, &(SymbolPaths){0}, error) : NULL;
    g_autoptr(Device) device = recording || !input ? cli_open_device(invocation, error) : NULL;
    g_autoptr(Symfs) symfs =
        device ? symfs_open(paths.symfs, link_name(device->link), error) : NULL;
    if (!symfs)
        return STATUS_OK;
    const Notes *notes = recording ? analysis_file(recording)->notes : NULL;
    /* Another tool's recording does not name its device, so its report needs the view. */
    if (!notes)
        paths.symfs = symfs->view;
    g_auto(Puller) puller = puller_make(device, symfs, notes ? notes->recording_id : NULL);
    puller.skips_jit_files = notes && strcmp(notes->boot_id, device_info(device)->boot_id) != 0;
    if (pull_kernel(&puller, notes, !input, error) &&
        (!input || pull_binaries(&puller, input, &paths, analysis_follows_code(recording), error)))
        print_summary(&puller, input, &paths, json);
    g_autoptr(GError) unrestored = NULL;
    if (!device_restore_settings(device, &unrestored)) {
        g_clear_error(error);
        g_propagate_error(error, g_steal_pointer(&unrestored));
    }
    return STATUS_OK;
}

const Verb verb_pull_symbols = {
    .name = "pull-symbols",
    .summary = "Fetch kallsyms, and the binaries that a recording hit",
    .synopsis = "[options]",
    .examples = "  devprof --serial X pull-symbols\n"
                "  devprof --ssh root@board pull-symbols -i other.data --symfs board-symbols\n",
    .uses_device = true,
    .run = run,
};
