#include "agent/wakelock.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "agent/system.h"

enum {
    LIFETIME_MS = 5 * WAKELOCK_RENEWAL_MS
};

static bool write_line(const char *path, const char *line)
{
    AUTO_FD fd = open(path, O_WRONLY | O_CLOEXEC);
    return fd < 0 ? errno == ENOENT : fd_write_all(fd, line, strlen(line));
}

bool wakelock_renew(void)
{
    return write_line("/sys/power/wake_lock",
                      path_format("devprof-%d %llu\n", getpid(), LIFETIME_MS * NS_PER_MS).text);
}

void wakelock_release(void)
{
    write_line("/sys/power/wake_unlock", path_format("devprof-%d\n", getpid()).text);
}
