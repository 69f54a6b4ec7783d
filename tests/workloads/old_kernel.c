/* Usage: old_kernel COMMAND ARGS...
 *
 * Runs a command to which the kernel answers as Linux 4.4 would: later system calls do not exist,
 * and perf_event_open rejects later attributes. Each refusal of the second kind goes to the file
 * "refusals". The numbers are those of x86-64. */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* How many of each Linux 4.4 knows. */
enum {
    FLAG_BITS = 27,
    SAMPLE_TYPE_BITS = 19,
    READ_FORMAT_BITS = 4,
    BRANCH_TYPE_BITS = 14,
    ATTR_BYTES = 108,
};

static int install_filter(void)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, SYS_mlock2, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog program = {sizeof steps / sizeof *steps, steps};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
                        &program);
}

static const char *find_novelty(const struct seccomp_notif *call)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%u/mem", call->pid);
    const int memory = open(path, O_RDONLY);
    struct perf_event_attr attr = {0};
    const bool readable = pread(memory, &attr, sizeof attr, (off_t)call->data.args[0]) > 0;
    close(memory);
    uint64_t flags;
    memcpy(&flags, (const char *)&attr + offsetof(struct perf_event_attr, wakeup_events) - 8, 8);
    for (size_t at = ATTR_BYTES; at < attr.size && at < sizeof attr; at++)
        if (((const char *)&attr)[at])
            return "fields";
    return !readable                                     ? "unreadable"
           : attr.read_format >> READ_FORMAT_BITS        ? "read_format"
           : flags >> FLAG_BITS                          ? "flags"
           : attr.sample_type >> SAMPLE_TYPE_BITS        ? "sample_type"
           : attr.branch_sample_type >> BRANCH_TYPE_BITS ? "branch_sample_type"
                                                         : NULL;
}

static void answer_calls(int listener)
{
    const int log = open("refusals", O_WRONLY | O_CREAT | O_APPEND, 0600);
    for (;;) {
        struct seccomp_notif call = {0};
        if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0)
            continue;
        const char *novelty = find_novelty(&call);
        if (novelty)
            dprintf(log, "%s\n", novelty);
        struct seccomp_notif_resp answer = {.id = call.id,
                                            .error = novelty ? -EINVAL : 0,
                                            .flags =
                                                novelty ? 0 : SECCOMP_USER_NOTIF_FLAG_CONTINUE};
        ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
    }
}

int main(int argc, char **argv)
{
    const int listener = argc > 1 ? install_filter() : -1;
    if (listener < 0) {
        perror("old_kernel");
        return 1;
    }
    const pid_t command = getpid();
    if (fork() == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        close(STDIN_FILENO);
        close(STDOUT_FILENO);
        if (getppid() == command)
            answer_calls(listener);
        return 0;
    }
    execvp(argv[1], argv + 1);
    perror(argv[1]);
    return 1;
}
