#include "host/cli/output.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/perfdata/format.h"

static bool is_file(const Output *output)
{
    return output->path && !g_str_equal(output->path, "-");
}

static bool fail_to_write(const Output *output, int cause, GError **error)
{
    return FAIL(error, cause == ENOENT || cause == ENOTDIR ? STATUS_USAGE : STATUS_FAILED,
                "cannot write %s: %s; choose another place with -o",
                is_file(output) ? output->path : "the output", g_strerror(cause));
}

static bool is_recording(const char *path)
{
    static const char magic[] = PERF_FILE_MAGIC;
    char start[sizeof magic] = {0};
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    const bool found = fgets(start, sizeof start, file) && g_str_equal(start, magic);
    fclose(file);
    return found;
}

bool output_check(const Output *output, const char *input, GError **error)
{
    if (!is_file(output))
        return true;
    struct stat target;
    struct stat source;
    if (stat(output->path, &target) != 0) {
        g_autofree char *folder = g_path_get_dirname(output->path);
        return access(folder, W_OK) == 0 || fail_to_write(output, errno, error);
    }
    const bool is_input = stat(input, &source) == 0 && source.st_dev == target.st_dev &&
                          source.st_ino == target.st_ino;
    if (is_input || (S_ISREG(target.st_mode) && is_recording(output->path)))
        return FAIL(error, STATUS_USAGE,
                    "-o %s would overwrite a recording; choose another name, or read it with -i",
                    output->path);
    return true;
}

/* NULL for none. */
static const char *choose_pager(void)
{
    const char *pager = g_getenv("DEVPROF_PAGER");
    pager = pager ? pager : g_getenv("PAGER");
    if (!pager)
        pager = "less";
    g_auto(GStrv) words = NULL;
    if (!g_shell_parse_argv(pager, NULL, &words, NULL))
        return NULL;
    g_autofree char *program = g_find_program_in_path(words[0]);
    return program ? pager : NULL;
}

static FILE *start_pager(void)
{
    const char *pager = choose_pager();
    if (!pager)
        return NULL;
    g_setenv("LESS", "FRSX", FALSE);
    FILE *stream = popen(pager, "we"); // NOLINT(cert-env33-c): a pager is a shell command
    /* The pager may quit early, and Ctrl-C is then its own. Either way we wait for it. */
    if (stream) {
        signal(SIGPIPE, SIG_IGN);
        signal(SIGINT, SIG_IGN);
    }
    return stream;
}

bool output_open(Output *output, GError **error)
{
    if (is_file(output)) {
        output->stream = fopen(output->path, "we");
        return output->stream || fail_to_write(output, errno, error);
    }
    output->stream = !output->no_pager && isatty(STDOUT_FILENO) ? start_pager() : NULL;
    output->is_pager = output->stream != NULL;
    if (!output->is_pager)
        output->stream = stdout;
    return true;
}

bool output_close(Output *output, GError **error)
{
    FILE *stream = g_steal_pointer(&output->stream);
    if (output->is_pager) {
        pclose(stream);
        return true;
    }
    bool failed = fflush(stream) != 0 || ferror(stream);
    const int cause = errno;
    if (stream != stdout)
        failed |= fclose(stream) != 0;
    return !failed || fail_to_write(output, cause, error);
}
