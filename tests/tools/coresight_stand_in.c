/* Usage: coresight_stand_in ROOT COMMAND...
 *
 * Runs a command as if the machine had CoreSight, by answering some of its system calls in the
 * kernel's place. ROOT is its sysfs as far as CoreSight and wakelocks go, and a cs_etm event is a
 * file in memory. Stopping the first such event hands over the next of the files ROOT/trace.0,
 * trace.1 and so on, as an ETR would, provided that the last has been read. What the command asks
 * for is appended to ROOT/log. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proto/records.h"

enum {
    PMU_TYPE = 4242,
    EVENT_FILE_SIZE = 1 << 28,
    TEXT_SIZE = 512,
};

typedef struct {
    ino_t inode;
    int pid, cpu;
    bool is_enabled;
    struct perf_event_mmap_page *control;
} Event;

typedef struct {
    const char *root;
    GAsyncQueue *handover; /* of the listener */
    int listener;
    int log;
    GArray *events;
    unsigned fragments;
    struct seccomp_notif call;
} Kernel;

static void read_memory(const Kernel *kernel, uint64_t address, void *out, size_t size)
{
    const struct iovec remote = {GSIZE_TO_POINTER(address), size};
    process_vm_readv((pid_t)kernel->call.pid, &(struct iovec){out, size}, 1, &remote, 1, 0);
}

static void answer(const Kernel *kernel, struct seccomp_notif_resp response)
{
    response.id = kernel->call.id;
    ioctl(kernel->listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

static void answer_with_file(const Kernel *kernel, int fd)
{
    if (fd < 0) {
        answer(kernel, (struct seccomp_notif_resp){.error = -errno});
        return;
    }
    const struct seccomp_notif_addfd file = {kernel->call.id, SECCOMP_ADDFD_FLAG_SEND, (uint32_t)fd,
                                             .newfd_flags = O_CLOEXEC};
    ioctl(kernel->listener, SECCOMP_IOCTL_NOTIF_ADDFD, &file);
    close(fd);
}

/* NULL for a path that stays the machine's. */
static char *our_path(const Kernel *kernel, uint64_t address)
{
    char path[TEXT_SIZE] = "";
    read_memory(kernel, address, path, sizeof path - 1);
    const bool is_ours = g_str_equal(path, "/sys") || g_str_has_prefix(path, "/sys/power/") ||
                         g_str_has_prefix(path, "/sys/bus/event_source/devices/cs_etm");
    return is_ours ? g_strconcat(kernel->root, path + strlen("/sys"), NULL) : NULL;
}

/* The arguments start with the path. */
static bool open_file(const Kernel *kernel, const __u64 *arguments)
{
    g_autofree char *path = our_path(kernel, arguments[0]);
    if (path)
        answer_with_file(kernel, open(path, ((int)arguments[1] & O_ACCMODE) | O_APPEND));
    return path;
}

static bool stat_file(const Kernel *kernel, const __u64 *arguments)
{
    g_autofree char *path = our_path(kernel, arguments[0]);
    struct stat status;
    if (!path || stat(path, &status) != 0)
        return false;
    const struct iovec remote = {GSIZE_TO_POINTER(arguments[1]), sizeof status};
    process_vm_writev((pid_t)kernel->call.pid, &(struct iovec){&status, sizeof status}, 1, &remote,
                      1, 0);
    answer(kernel, (struct seccomp_notif_resp){0});
    return true;
}

static bool open_event(Kernel *kernel)
{
    const __u64 *arguments = kernel->call.data.args;
    struct perf_event_attr attr = {0};
    read_memory(kernel, arguments[0], &attr, PERF_ATTR_SIZE_VER7);
    if (attr.type != PMU_TYPE)
        return false;
    const int fd = memfd_create("event", 0);
    struct stat status;
    if (ftruncate(fd, EVENT_FILE_SIZE) != 0 || fstat(fd, &status) != 0)
        err(EXIT_FAILURE, "memfd");
    const Event event = {status.st_ino, (int)arguments[1], (int)arguments[2],
                         attr.enable_on_exec || !attr.disabled,
                         mmap(NULL, EVENT_FILE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)};
    g_array_append_val(kernel->events, event);
    dprintf(kernel->log, "open pid=%d cpu=%d config=%llu sink=%llu period=%llu kernel=%d exec=%d\n",
            event.pid, event.cpu, attr.config, attr.config2, attr.sample_period,
            !attr.exclude_kernel, (int)attr.enable_on_exec);
    answer_with_file(kernel, fd);
    return true;
}

static void write_around(uint8_t *area, uint64_t area_size, uint64_t at, const void *data,
                         size_t size)
{
    for (size_t i = 0; i < size; i++)
        area[(at + i) % area_size] = ((const uint8_t *)data)[i];
}

static void hand_over_trace(Kernel *kernel, const Event *event)
{
    struct perf_event_mmap_page *control = event->control;
    g_autofree char *path = g_strdup_printf("%s/trace.%u", kernel->root, kernel->fragments);
    g_autofree char *trace = NULL;
    gsize size = 0;
    if (__atomic_load_n(&control->aux_tail, __ATOMIC_ACQUIRE) != control->aux_head ||
        !g_file_get_contents(path, &trace, &size, NULL))
        return;
    const uint32_t id = (uint32_t)event->pid;
    const struct {
        struct perf_event_header header;
        uint64_t offset, size, flags;
        RecordTrailer trailer;
    } record = {
        {PERF_RECORD_AUX, 0, sizeof record},
        control->aux_head,
        MIN(size, control->aux_size),
        size > control->aux_size ? PERF_AUX_FLAG_TRUNCATED : 0,
        {id, id, (uint64_t)g_get_monotonic_time() * 1000, (uint32_t)MAX(event->cpu, 0), 0, 0}};
    uint8_t *start = (uint8_t *)control;
    const size_t page = (size_t)getpagesize();
    write_around(start + control->aux_offset, control->aux_size, record.offset, trace, record.size);
    write_around(start + page, control->aux_offset - page, control->data_head, &record,
                 sizeof record);
    control->aux_head += record.size;
    __atomic_store_n(&control->data_head, control->data_head + sizeof record, __ATOMIC_RELEASE);
    dprintf(kernel->log, "trace %u aux=%llu\n", kernel->fragments++, control->aux_size);
}

static void control_event(Kernel *kernel, Event *event, bool is_first)
{
    const __u64 *arguments = kernel->call.data.args;
    const uint32_t request = (uint32_t)arguments[1];
    if (request == PERF_EVENT_IOC_SET_FILTER) {
        char filter[TEXT_SIZE] = "";
        read_memory(kernel, arguments[2], filter, sizeof filter - 1);
        dprintf(kernel->log, "%s\n", filter);
    } else if (request == PERF_EVENT_IOC_ENABLE || request == PERF_EVENT_IOC_DISABLE) {
        if (request == PERF_EVENT_IOC_DISABLE && event->is_enabled && is_first)
            hand_over_trace(kernel, event);
        event->is_enabled = request == PERF_EVENT_IOC_ENABLE;
        dprintf(kernel->log, "%s\n", event->is_enabled ? "enable" : "disable");
    }
    answer(kernel, (struct seccomp_notif_resp){0});
}

static bool control_file(Kernel *kernel)
{
    g_autofree char *path =
        g_strdup_printf("/proc/%u/fd/%d", kernel->call.pid, (int)kernel->call.data.args[0]);
    struct stat status;
    if (stat(path, &status) != 0 || status.st_size != EVENT_FILE_SIZE)
        return false;
    bool is_first = true;
    for (guint i = 0; i < kernel->events->len; i++) {
        Event *event = &g_array_index(kernel->events, Event, i);
        if (event->inode == status.st_ino) {
            control_event(kernel, event, is_first && event->control->aux_size);
            return true;
        }
        is_first &= !event->control->aux_size;
    }
    return false;
}

static bool take_call(Kernel *kernel)
{
    const __u64 *arguments = kernel->call.data.args;
    switch (kernel->call.data.nr) {
    case SYS_perf_event_open:
        return open_event(kernel);
    case SYS_ioctl:
        return control_file(kernel);
    case SYS_openat:
        return open_file(kernel, arguments + 1);
    case SYS_newfstatat:
        return stat_file(kernel, arguments + 1);
#ifdef SYS_open
    case SYS_open:
        return open_file(kernel, arguments);
#endif
    default:
        return stat_file(kernel, arguments);
    }
}

static void *serve(void *data)
{
    Kernel *kernel = data;
    kernel->listener = GPOINTER_TO_INT(g_async_queue_pop(kernel->handover));
    for (;;) {
        kernel->call = (struct seccomp_notif){0};
        if (ioctl(kernel->listener, SECCOMP_IOCTL_NOTIF_RECV, &kernel->call) == 0 &&
            !take_call(kernel))
            answer(kernel, (struct seccomp_notif_resp){.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE});
    }
    return NULL;
}

#define NOTIFY(number)                                                                             \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),                                             \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF)

/* For this thread and its children. */
static int divert_calls(void)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
#ifdef SYS_open
        NOTIFY(SYS_open),
        NOTIFY(SYS_stat),
#endif
        NOTIFY(SYS_openat),
        NOTIFY(SYS_newfstatat),
        NOTIFY(SYS_ioctl),
        NOTIFY(SYS_perf_event_open),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    const long listener =
        syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
                &(struct sock_fprog){G_N_ELEMENTS(code), code});
    if (listener < 0)
        err(EXIT_FAILURE, "seccomp");
    return (int)listener;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(EXIT_FAILURE, "usage: coresight_stand_in ROOT COMMAND...");
    g_autofree char *log = g_build_filename(argv[1], "log", NULL);
    Kernel kernel = {argv[1], g_async_queue_new(),
                     .log = open(log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR),
                     .events = g_array_new(FALSE, FALSE, sizeof(Event))};
    g_thread_new("kernel", serve, &kernel);
    g_async_queue_push(kernel.handover, GINT_TO_POINTER(divert_calls()));
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    const pid_t child = fork();
    if (!child) {
        execvp(argv[2], argv + 2);
        err(EXIT_FAILURE, "%s", argv[2]);
    }
    int result = EXIT_FAILURE;
    int status = 0;
    for (pid_t ended; (ended = wait(&status)) > 0;)
        result = ended == child && WIFEXITED(status) ? WEXITSTATUS(status) : result;
    _exit(result);
}
