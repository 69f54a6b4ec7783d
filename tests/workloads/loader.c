/* Usage: loader CPU-SECONDS STEP...
 *
 * Runs builds of plugin.c that come from unusual places. The steps are:
 *
 *     load LIBRARY                 opens it with dlopen
 *     map FILE START OFFSET        maps FILE from START on; the code is at OFFSET from there
 *     copy SIZE                    copies the code to anonymous memory, as a JIT compiler would
 *     perf-map NAME, jitdump NAME  announces the copy
 *     shell COMMAND                runs it
 *     ready                        says so on stdout
 *     run                          spends the time in the latest code */
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/workloads/plugin.h"

enum {
    MAPPING_SIZE = 16384,
    PATH_SIZE = 64,
    JITDUMP_MAGIC = 0x4a695444,
};

typedef struct {
    char *code;
    size_t size;
} Code;

static size_t number(const char *text)
{
    return strtoul(text, NULL, 0);
}

static char *map(int fd, size_t start, int protection)
{
    char *memory = mmap(NULL, MAPPING_SIZE, protection, MAP_PRIVATE | (fd < 0 ? MAP_ANONYMOUS : 0),
                        fd, (off_t)start);
    if (memory == MAP_FAILED)
        err(EXIT_FAILURE, "mmap");
    return memory;
}

static FILE *create(const char *prefix, const char *suffix)
{
    char path[PATH_SIZE];
    (void)snprintf(path, sizeof path, "%s-%d.%s", prefix, getpid(), suffix);
    FILE *file = fopen(path, "w+");
    if (!file)
        err(EXIT_FAILURE, "%s", path);
    return file;
}

static void write_perf_map(Code code, const char *name)
{
    FILE *file = create("/tmp/perf", "map");
    (void)fprintf(file, "%p %zx %s\n", (void *)code.code, code.size, name);
    (void)fclose(file);
}

static void write_jitdump(Code code, const char *name)
{
    const uint32_t pid = (uint32_t)getpid();
    const uint32_t header[10] = {JITDUMP_MAGIC, 1, sizeof header, 0, 0, pid};
    struct {
        uint32_t type, size;
        uint64_t time;
        uint32_t pid, tid;
        uint64_t vma, address, code_size, index;
    } load = {0, 0, 0, pid, pid, (uintptr_t)code.code, (uintptr_t)code.code, code.size, 1};
    load.size = (uint32_t)(sizeof load + strlen(name) + 1 + code.size);
    FILE *file = create("jit", "dump");
    (void)fwrite(header, sizeof header, 1, file);
    (void)fwrite(&load, sizeof load, 1, file);
    (void)fwrite(name, strlen(name) + 1, 1, file);
    (void)fwrite(code.code, code.size, 1, file);
    map(fileno(file), 0, PROT_READ | PROT_EXEC);
    (void)fclose(file);
}

/* Returns how many of `words` it took. */
static int take_step(char **words, Code *code, double seconds)
{
    if (strcmp(words[0], "load") == 0) {
        code->code = dlsym(dlopen(words[1], RTLD_NOW), "plugin_run");
    } else if (strcmp(words[0], "map") == 0) {
        const int fd = open(words[1], O_RDONLY | O_CLOEXEC);
        code->code = map(fd, number(words[2]), PROT_READ | PROT_EXEC) + number(words[3]);
        return 4;
    } else if (!code->code) {
        errx(EXIT_FAILURE, "no code is loaded");
    } else if (strcmp(words[0], "copy") == 0) {
        code->size = number(words[1]);
        code->code = memcpy(map(-1, 0, PROT_READ | PROT_WRITE | PROT_EXEC), code->code, code->size);
    } else if (strcmp(words[0], "perf-map") == 0) {
        write_perf_map(*code, words[1]);
    } else if (strcmp(words[0], "jitdump") == 0) {
        write_jitdump(*code, words[1]);
    } else if (strcmp(words[0], "shell") == 0) {
        if (system(words[1]) != 0) // NOLINT(cert-env33-c): the test's own command
            errx(EXIT_FAILURE, "failed: %s", words[1]);
    } else if (strcmp(words[0], "ready") == 0) {
        dprintf(STDOUT_FILENO, "ready\n");
        return 1;
    } else {
        repeat_for(seconds, (Work *)code->code);
        return 1;
    }
    return 2;
}

int main(int argc, char **argv)
{
    Code code = {0};
    for (int next = 2; next < argc;)
        next += take_step(argv + next, &code, strtod(argv[1], NULL));
    return 0;
}
