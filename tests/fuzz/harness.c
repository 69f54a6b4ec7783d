#include "tests/fuzz/harness.h"

#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_OPEN_FOLDERS = 16
};

static void (*target)(Cursor input);
static char *scratch;
static FILE *output;

static int remove_inner(const char *path, const struct stat *status G_GNUC_UNUSED,
                        int type G_GNUC_UNUSED, struct FTW *place)
{
    return place->level ? remove(path) : 0;
}

static void empty_folder(const char *path)
{
    g_assert_true(nftw(path, remove_inner, MAX_OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS) == 0);
}

static void remove_scratch(void)
{
    empty_folder(scratch);
    rmdir(scratch);
}

static void make_place(const char *variable, const char *name)
{
    g_autofree char *path = g_build_filename(scratch, name, NULL);
    g_assert_true(mkdir(path, S_IRWXU) == 0 && g_setenv(variable, path, TRUE));
}

int LLVMFuzzerInitialize(int *argc G_GNUC_UNUSED, char ***argv G_GNUC_UNUSED)
{
#define PICK(name) target = g_strcmp0(g_getenv("FUZZ_TARGET"), #name) ? target : fuzz_##name;
    FUZZ_TARGETS(PICK)
    if (!target) {
        fputs("set FUZZ_TARGET to the name of a file in tests/fuzz/targets\n", stderr);
        exit(EXIT_FAILURE);
    }
    /* Not GLib's call, which would remember this TMPDIR. */
    scratch = g_build_filename(getenv("TMPDIR") ?: "/tmp", "devprof-fuzz-XXXXXX", NULL);
    g_assert_true(mkdtemp(scratch) && chdir(scratch) == 0 && mkdir(FUZZ_SYMFS, S_IRWXU) == 0);
    atexit(remove_scratch);
    make_place("HOME", "home");
    make_place("TMPDIR", "tmp");
    make_place("DEVPROF_CACHE", "cache");
    g_unsetenv("DEBUGINFOD_URLS");
    g_unsetenv("ADB_VENDOR_KEYS");
    g_setenv("ADB_SERVER_SOCKET", "tcp:1", TRUE);
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
    signal(SIGPIPE, SIG_IGN);
    output = fopen("/dev/null", "we");
    return 0;
}

/* Targets give their own files names that start with "own". */
static void check_nothing_strayed(void)
{
    static const char *const places[] = {"home", "tmp", "cache", FUZZ_SYMFS, NULL};
    g_autoptr(GDir) listing = g_dir_open(".", 0, NULL);
    for (const char *name; (name = g_dir_read_name(listing));)
        g_assert_true(g_strv_contains(places, name) || g_str_has_prefix(name, "own"));
    g_autoptr(GDir) temporary = g_dir_open("tmp", 0, NULL);
    g_assert_true(!g_dir_read_name(temporary));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    target(cursor_over(data, size));
    check_nothing_strayed();
    empty_folder(FUZZ_SYMFS);
    return 0;
}

void fuzz_write(const char *path, Cursor content)
{
    const int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR);
    g_assert_true(write(fd, content.at, cursor_left(&content)) == (ssize_t)cursor_left(&content));
    close(fd);
}

FILE *fuzz_output(void)
{
    return output;
}
