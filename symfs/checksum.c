#include "symfs/checksum.h"

#include <string.h>
#include <sys/xattr.h>

#include "proto/identity.h"

#define ATTRIBUTE "user.devprof.checksum"

/* Read, not mapped: a network file system may briefly show a stale size, which would raise SIGBUS.
 */
static Identity checksum_of(int fd)
{
    return identity_from_file_content(fd, 0);
}

void checksum_attach(int fd)
{
    const Identity checksum = checksum_of(fd);
    fsetxattr(fd, ATTRIBUTE, checksum.bytes, checksum.size, 0);
}

bool checksum_holds(int fd)
{
    uint8_t expected[IDENTITY_HASH_SIZE];
    if (fgetxattr(fd, ATTRIBUTE, expected, sizeof expected) != sizeof expected)
        return true;
    return memcmp(checksum_of(fd).bytes, expected, sizeof expected) == 0;
}
