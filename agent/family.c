#include "agent/family.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "agent/system.h"
#include "proto/memory.h"

void family_kill(pid_t leader)
{
    kill(-leader, SIGKILL);
    AUTO_BUFFER names = {0};
    folder_list("/proc", &names);
    for (Cursor list = buffer_cursor(&names); cursor_left(&list);) {
        const pid_t pid = pid_parse(cursor_string(&list));
        const pid_t group = pid && getsid(pid) == leader ? getpgid(pid) : 0;
        /* By group, which also gets a child that is being forked. */
        if (group > 1)
            kill(-group, SIGKILL);
    }
}

/* Closing one end of a pipe signals the owner of the other, and either may be closed first. */
Tether tether_tie(pid_t leader)
{
    Tether tether = TETHER_NONE;
    if (pipe2(tether.ends, O_CLOEXEC) != 0)
        return tether;
    for (size_t i = 0; i < COUNT_OF(tether.ends); i++) {
        fcntl(tether.ends[i], F_SETSIG, SIGKILL);
        fcntl(tether.ends[i], F_SETOWN, -leader);
        fcntl(tether.ends[i], F_SETFL, O_ASYNC);
    }
    return tether;
}

void tether_untie(Tether *tether)
{
    for (size_t i = 0; i < COUNT_OF(tether->ends); i++)
        fcntl(tether->ends[i], F_SETFL, 0);
    for (size_t i = 0; i < COUNT_OF(tether->ends); i++)
        fd_close(&tether->ends[i]);
}
