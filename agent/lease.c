#include "agent/lease.h"

#include <fcntl.h>
#include <unistd.h>

#include "agent/system.h"
#include "proto/memory.h"

static int open_folder(void)
{
    static const char *const places[] = {"/data/local/tmp", "/tmp", "/"};
    int folder = -1;
    for (size_t i = 0; folder < 0 && i < COUNT_OF(places); i++)
        folder = open(places[i], O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return folder;
}

/* A length of zero reaches to the end. */
static int32_t find_holder(int folder, off_t start, off_t length)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = start, .l_len = length};
    if (fcntl(folder, F_GETLK, &lock) != 0 || lock.l_type == F_UNLCK)
        return 0;
    return lock.l_pid > 0 ? lock.l_pid : -1;
}

/* A folder takes only shared locks. So each job locks a byte of its own, and then looks at the
 * others: two that arrive together may both give way, but can never both stay. */
bool lease_take(uint32_t job, int32_t *holder, Failure *failure)
{
    AUTO_FD folder = open_folder();
    const off_t own = (off_t)job + 1;
    const struct flock lock = {.l_type = F_RDLCK, .l_start = own, .l_len = 1};
    if (folder < 0 || fcntl(folder, F_SETLK, &lock) != 0)
        return FAILED(failure, CAUSE_OTHER, "cannot lock a folder for the lease");
    *holder = find_holder(folder, 0, own);
    if (!*holder)
        *holder = find_holder(folder, own + 1, 0);
    if (!*holder)
        fd_steal(&folder); /* it stays open until the agent ends */
    return true;
}
