#include "agent/workload.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/guardian.h"
#include "agent/system.h"
#include "proto/memory.h"

enum {
    STDIO_COUNT = 3,
    OUTPUT_CHUNK = 32 << 10,
    GRACE_MS = 2000,
    LAST_OUTPUT_CHUNKS = 32, /* a child that lives on may write for ever */
    STATUS_CANNOT_RUN = 127,
};

_Noreturn static void become_workload(char **argv, int pipes[STDIO_COUNT][2], int gate,
                                      const struct rlimit *file_limit)
{
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (int fd = 0; fd < STDIO_COUNT; fd++)
        dup2(pipes[fd][fd == STDIN_FILENO ? 0 : 1], fd);
    setrlimit(RLIMIT_NOFILE, file_limit);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    char go;
    if (read(gate, &go, sizeof go) == sizeof go) {
        execvp(argv[0], argv);
        const int cause = errno;
        fd_write_all(gate, &cause, sizeof cause);
    }
    _exit(STATUS_CANNOT_RUN);
}

static int keep_end(int ends[2], int ours)
{
    close(ends[!ours]);
    fcntl(ends[ours], F_SETFL, O_NONBLOCK);
    return ends[ours];
}

bool workload_prepare(Workload *workload, Agent *agent, StringList command, Failure *failure)
{
    *workload = (Workload){
        .gate = -1, .ended = -1, .input = -1, .outputs = {-1, -1}, .tether = TETHER_NONE};
    if (!cursor_left(&command))
        return true;
    int pipes[STDIO_COUNT][2];
    int gate[2];
    if (pipe2(pipes[0], O_CLOEXEC) != 0 || pipe2(pipes[1], O_CLOEXEC) != 0 ||
        pipe2(pipes[2], O_CLOEXEC) != 0 ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) != 0)
        return FAILED(failure, CAUSE_OTHER, "cannot make pipes for the command");
    char **argv = memory_zeroed(cursor_left(&command) + 1, sizeof *argv);
    for (size_t i = 0; cursor_left(&command); i++)
        argv[i] = (char *)cursor_string(&command);
    const pid_t pid = fork();
    if (pid == 0) {
        close(gate[0]);
        /* If the agent died now, our share in its locks would keep the guardian from restoring. */
        for (size_t i = 0; i < agent->setting_hold_count; i++)
            close(agent->setting_holds[i]);
        close(agent->guardian);
        become_workload(argv, pipes, gate[1], &agent->file_limit);
    }
    if (pid < 0)
        failure_set(failure, CAUSE_OTHER, "cannot fork");
    free(argv);
    close(gate[1]);
    sigset_t child_signal;
    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    *workload = (Workload){.pid = pid > 0 ? pid : 0,
                           .gate = gate[0],
                           .ended = signalfd(-1, &child_signal, SFD_CLOEXEC | SFD_NONBLOCK),
                           .input = keep_end(pipes[0], 1),
                           .outputs = {keep_end(pipes[1], 0), keep_end(pipes[2], 0)},
                           .tether = pid > 0 ? tether_tie(pid) : TETHER_NONE};
    guardian_watch_group(agent->guardian, workload->pid);
    return pid > 0;
}

bool workload_release(Workload *workload, StringList command, Failure *failure)
{
    int cause;
    if (!workload->pid || !fd_write_all(workload->gate, "", 1) ||
        read(workload->gate, &cause, sizeof cause) != sizeof cause)
        return true;
    errno = cause;
    return FAILED(failure, CAUSE_WORKLOAD, "cannot run '%s'", cursor_string(&command));
}

bool workload_forward_output(Workload *workload, unsigned which, Outbox *outbox)
{
    struct {
        uint32_t fd;
        uint8_t bytes[OUTPUT_CHUNK];
    } frame;
    frame.fd = STDOUT_FILENO + which;
    const ssize_t length = read(workload->outputs[which], frame.bytes, sizeof frame.bytes);
    if (length > 0)
        outbox_send(outbox, WIRE_OUTPUT, &frame, sizeof frame.fd + (size_t)length);
    else if (length == 0)
        fd_close(&workload->outputs[which]);
    return length > 0;
}

void workload_queue_input(Workload *workload, Cursor bytes)
{
    if (cursor_left(&bytes))
        buffer_put(&workload->unwritten_input, bytes.at, cursor_left(&bytes));
    else
        fd_close(&workload->input);
}

void workload_write_input(Workload *workload, Outbox *outbox)
{
    Buffer *unwritten = &workload->unwritten_input;
    const ssize_t length = write(workload->input, unwritten->data, unwritten->size);
    if (length < 0) {
        if (errno != EAGAIN)
            fd_close(&workload->input);
        return;
    }
    unwritten->size -= (size_t)length;
    memmove(unwritten->data, unwritten->data + length, unwritten->size);
    if (!unwritten->size)
        outbox_send(outbox, WIRE_INPUT_WANTED, NULL, 0);
}

bool workload_reap(Workload *workload)
{
    struct signalfd_siginfo ignored;
    while (read(workload->ended, &ignored, sizeof ignored) > 0)
        continue;
    if (workload->pid && waitpid(workload->pid, &workload->wait_status, WNOHANG) == workload->pid)
        workload->pid = 0;
    return !workload->pid;
}

static void await_end(Workload *workload, Outbox *outbox)
{
    enum {
        STEP_MS = 20
    };
    const uint64_t deadline = clock_now_ns() + GRACE_MS * NS_PER_MS;
    while (!workload_reap(workload) && clock_now_ns() < deadline) {
        poll(&(struct pollfd){workload->ended, POLLIN, 0}, 1, STEP_MS);
        for (unsigned which = 0; which < COUNT_OF(workload->outputs); which++)
            workload_forward_output(workload, which, outbox);
    }
}

void workload_finish(Workload *workload, Agent *agent, int signal_number)
{
    const pid_t group = workload->pid;
    fd_close(&workload->gate);
    fd_close(&workload->input);
    if (group) {
        kill(-group, signal_number);
        await_end(workload, agent->outbox);
        family_kill(group);
        await_end(workload, agent->outbox);
    }
    tether_untie(&workload->tether);
    guardian_watch_group(agent->guardian, 0);
    for (unsigned which = 0; which < COUNT_OF(workload->outputs); which++) {
        for (unsigned i = 0; i < LAST_OUTPUT_CHUNKS; i++)
            if (!workload_forward_output(workload, which, agent->outbox))
                break;
        fd_close(&workload->outputs[which]);
    }
    fd_close(&workload->ended);
    buffer_clear(&workload->unwritten_input);
}
