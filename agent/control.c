#include "agent/control.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/guardian.h"
#include "agent/system.h"
#include "proto/memory.h"

enum {
    MAX_LINE = 256
};

static bool open_fifo(const char *path, Agent *agent, int *fd, Failure *failure)
{
    if (!*path)
        return true;
    if (mkfifo(path, S_IRUSR | S_IWUSR) == 0)
        guardian_watch_fifo(agent->guardian, path);
    else if (errno != EEXIST)
        return FAILED(failure, CAUSE_OTHER, "cannot make the FIFO %s", path);
    struct stat status;
    errno = 0;
    /* Through a link, another user could have a root agent drain some service's FIFO. */
    if (lstat(path, &status) != 0 || !S_ISFIFO(status.st_mode))
        return FAILED(failure, CAUSE_OTHER, "%s is not a FIFO", path);
    /* Holding both ends, we neither wait for the other side nor see it come and go. */
    *fd = open(path, O_RDWR | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    return *fd >= 0 || FAILED(failure, CAUSE_OTHER, "cannot open %s", path);
}

bool control_open(Control *control, Agent *agent, const RecordRequest *request, Failure *failure)
{
    *control = (Control){.commands = -1, .acks = -1};
    return open_fifo(request->control_fifo, agent, &control->commands, failure) &&
           open_fifo(request->ack_fifo, agent, &control->acks, failure);
}

void control_close(Control *control)
{
    fd_close(&control->commands);
    fd_close(&control->acks);
    buffer_clear(&control->line);
}

static ControlWord parse_word(const char *line, Outbox *outbox)
{
    static const char *const words[] = {[CONTROL_ENABLE] = "enable",
                                        [CONTROL_DISABLE] = "disable",
                                        [CONTROL_STOP] = "stop",
                                        [CONTROL_PING] = "ping"};
    for (size_t word = CONTROL_ENABLE; word < COUNT_OF(words); word++)
        if (strcmp(line, words[word]) == 0)
            return (ControlWord)word;
    outbox_send_notice(outbox, path_format("ignored '%s' on the control FIFO, which takes enable, "
                                           "disable, stop and ping",
                                           line)
                                   .text);
    /* It is still acknowledged, or the workload would wait for ever. */
    return CONTROL_PING;
}

ControlWord control_next(Control *control, Outbox *outbox)
{
    /* As in perf, a command ends with a newline, a NUL, or the write that carried it. */
    Buffer *line = &control->line;
    line->size = 0;
    for (char next; line->size < MAX_LINE && read(control->commands, &next, 1) == 1;) {
        if (next && !strchr("\r\n", next))
            buffer_u8(line, (uint8_t)next);
        else if (line->size)
            break;
    }
    return line->size ? parse_word(buffer_text(line), outbox) : CONTROL_NONE;
}

void control_acknowledge(const Control *control)
{
    static const char ack[] = "ack\n"; /* perf sends the NUL too, and programs count on it */
    if (control->acks >= 0 && write(control->acks, ack, sizeof ack) < 0)
        return; /* nobody reads them, and the FIFO is full */
}
