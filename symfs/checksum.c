#include "symfs/checksum.h"

#include <string.h>
#include <sys/xattr.h>

#define ATTRIBUTE "user.devprof.checksum"

void checksum_attach(int fd, Identity content)
{
    fsetxattr(fd, ATTRIBUTE, content.bytes, content.size, 0);
}

/* Read, not mapped: a network file system may briefly show a stale size, which would raise SIGBUS.
 */
bool checksum_holds(int fd)
{
    uint8_t expected[IDENTITY_HASH_SIZE];
    if (fgetxattr(fd, ATTRIBUTE, expected, sizeof expected) != sizeof expected)
        return true;
    return memcmp(identity_from_file_content(fd, 0).bytes, expected, sizeof expected) == 0;
}
