#include "agent/guardian.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/family.h"
#include "agent/settings.h"
#include "agent/system.h"

enum {
    ORDER_GROUP = 'g',
    ORDER_FIFO = 'f',
    ORDER_FILE = 'r',
    PATIENCE_MS = 1000,
};

static pid_t follow_orders(Cursor orders)
{
    pid_t group = 0;
    while (cursor_left(&orders)) {
        const uint8_t order = cursor_u8(&orders);
        const char *subject = cursor_string(&orders);
        struct stat status;
        if (order == ORDER_GROUP)
            group = pid_parse(subject);
        else if (order == ORDER_FILE || (lstat(subject, &status) == 0 && S_ISFIFO(status.st_mode)))
            unlink(subject);
    }
    return group;
}

_Noreturn static void guard(int orders_fd, pid_t agent, bool restores_settings)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    setsid();
    prctl(PR_SET_NAME, "devprof-guard");
    close(STDIN_FILENO);

    Buffer orders = {0};
    fd_read_all(orders_fd, &orders);
    const pid_t group = follow_orders(buffer_cursor(&orders));
    if (group)
        family_kill(group);
    if (!restores_settings)
        _exit(EXIT_SUCCESS);
    /* The agent's locks on the journal may outlast its end of our pipe by a moment. */
    for (unsigned waited = 0; getppid() == agent && waited < PATIENCE_MS; waited++)
        sleep_ms(1);
    Buffer restored = {0};
    Failure failure;
    _exit(settings_restore(&restored, &failure) ? EXIT_SUCCESS : EXIT_FAILURE);
}

int guardian_start(bool restores_settings)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    const pid_t agent = getpid();
    const pid_t guardian = fork();
    if (guardian == 0) {
        close(ends[1]);
        guard(ends[0], agent, restores_settings);
    }
    close(ends[0]);
    return guardian < 0 ? -1 : ends[1];
}

static void give_order(int guardian, char order, const char *subject)
{
    const Path line = path_format("%c%s", order, subject);
    fd_write_all(guardian, line.text, strlen(line.text) + 1);
}

void guardian_watch_group(int guardian, pid_t group)
{
    give_order(guardian, ORDER_GROUP, path_format("%d", group).text);
}

void guardian_watch_fifo(int guardian, const char *path)
{
    give_order(guardian, ORDER_FIFO, path);
}

void guardian_watch_file(int guardian, const char *path)
{
    give_order(guardian, ORDER_FILE, path);
}
