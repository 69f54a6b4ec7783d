#include "agent/jit.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "agent/bulk.h"
#include "agent/system.h"
#include "proto/intmap.h"
#include "proto/memory.h"

enum {
    MAX_HELD_DESCRIPTORS = 256
};

typedef struct {
    int container_tmp; /* its /tmp, where that is not ours; else -1 */
    int jitdump;
    long inner_pid;    /* as the process sees it */
    long uid;          /* -1 if it had gone before we looked */
    uint64_t start_ns; /* wall time; an older file is from an earlier process with this id */
} JitProcess;

struct JitFiles {
    JitProcess *processes;
    size_t count;
    IntMap by_pid; /* the values are an index + 1 */
    unsigned held_descriptors;
    uint64_t created_ns;
};

JitFiles *jit_files_new(void)
{
    JitFiles *files = memory_zeroed(1, sizeof *files);
    files->created_ns = clock_wall_ns(clock_now_ns());
    return files;
}

static uint64_t process_start_ns(pid_t pid, uint64_t fallback)
{
    enum {
        FIELDS_BEFORE_START_TIME = 20
    }; /* counted from the name */
    AUTO_BUFFER stat = {0};
    const char *line = file_read_line(path_format("/proc/%d/stat", pid).text, &stat);
    const char *field = line ? strrchr(line, ')') : NULL;
    for (int i = 0; field && i < FIELDS_BEFORE_START_TIME; i++)
        field = strchr(field + 1, ' ');
    if (!field)
        return fallback;
    struct timespec uptime;
    clock_gettime(CLOCK_BOOTTIME, &uptime);
    const uint64_t tick_ns = NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
    return clock_wall_ns(clock_now_ns()) - timespec_ns(&uptime) +
           strtoull(field, NULL, 10) * tick_ns;
}

static int open_container_tmp(pid_t pid)
{
    AUTO_FD fd = open(path_format("/proc/%d/root/tmp", pid).text, O_PATH | O_CLOEXEC);
    struct stat theirs;
    struct stat ours;
    if (fd < 0 || fstat(fd, &theirs) != 0 ||
        (stat("/tmp", &ours) == 0 && ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino))
        return -1;
    return fd_steal(&fd);
}

static JitProcess process_describe(const JitFiles *files, pid_t pid)
{
    const long inner_pid = proc_status_number(pid, "NSpid");
    return (JitProcess){
        .container_tmp =
            files->held_descriptors < MAX_HELD_DESCRIPTORS ? open_container_tmp(pid) : -1,
        .jitdump = -1,
        .inner_pid = inner_pid > 0 ? inner_pid : pid,
        .uid = proc_status_number(pid, "Uid"),
        .start_ns = process_start_ns(pid, files->created_ns),
    };
}

static bool could_hold_jit_code(const RecordMapping *mapping)
{
    const bool is_kernels = mapping->path[0] == '[' && fnmatch("\\[anon*", mapping->path, 0) != 0;
    return !identity_is_known(&mapping->identity) && !is_kernels;
}

void jit_files_note(JitFiles *files, const MappedFile *file)
{
    if (!could_hold_jit_code(&file->mapping))
        return;
    if (!intmap_get(&files->by_pid, (uint64_t)file->pid)) {
        const JitProcess process = process_describe(files, file->pid);
        files->held_descriptors += process.container_tmp >= 0;
        ARRAY_PUSH(files->processes, files->count) = process;
        intmap_put(&files->by_pid, (uint64_t)file->pid, files->count);
    }
    JitProcess *process = &files->processes[intmap_get(&files->by_pid, (uint64_t)file->pid) - 1];
    if (fnmatch("/*jit-[0-9]*.dump", file->mapping.path, 0) == 0 && process->jitdump < 0 &&
        files->held_descriptors < MAX_HELD_DESCRIPTORS) {
        process->jitdump = mapped_file_open(file);
        files->held_descriptors++;
    }
}

/* Anyone can plant a file or a link in /tmp, and a container can mount one there. A daemon may have
 * made its file before it gave up root. */
static bool is_own_file(const JitProcess *process, const struct stat *status)
{
    return process->uid < 0 || status->st_uid == (uid_t)process->uid ||
           (status->st_uid == 0 && status->st_mode & S_IROTH);
}

static int open_perf_map(const JitProcess *process)
{
    enum {
        FLAGS = O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK
    };
    const Path name = path_format("perf-%ld.map", process->inner_pid);
    AUTO_FD fd = process->container_tmp >= 0 ? openat(process->container_tmp, name.text, FLAGS)
                                             : open(path_format("/tmp/%s", name.text).text, FLAGS);
    if (fd < 0)
        fd = open(path_format("/data/local/tmp/%s", name.text).text, FLAGS);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return -1;
    /* File times are coarse: some file systems keep whole seconds. */
    const bool current = timespec_ns(&status.st_mtim) + NS_PER_SECOND >= process->start_ns;
    errno = ESTALE;
    return S_ISREG(status.st_mode) && status.st_nlink == 1 && current &&
                   is_own_file(process, &status)
               ? fd_steal(&fd)
               : -1;
}

/* Unlike a binary, it has no identity to be checked by. */
static int open_jitdump(const JitProcess *process)
{
    char magic[4];
    errno = ESTALE;
    return pread(process->jitdump, magic, sizeof magic, 0) == sizeof magic &&
                   memcmp(magic, "DTiJ", sizeof magic) == 0
               ? fcntl(process->jitdump, F_DUPFD_CLOEXEC, 0)
               : -1;
}

bool jit_files_send(const JitFiles *files, const WireJitPull *pull, Outbox *outbox,
                    Failure *failure)
{
    const uint64_t position = intmap_get(&files->by_pid, pull->pid);
    JitProcess process =
        position ? files->processes[position - 1] : process_describe(files, (pid_t)pull->pid);
    AUTO_FD fd = pull->is_jitdump ? open_jitdump(&process) : open_perf_map(&process);
    if (!position)
        fd_close(&process.container_tmp);
    return (fd >= 0 && lseek(fd, 0, SEEK_SET) == 0 && bulk_send_file(outbox, fd)) ||
           FAILED(failure, CAUSE_OTHER, "no JIT symbols of process %u", (unsigned)pull->pid);
}
