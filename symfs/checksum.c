#include "symfs/checksum.h"

#include <glib.h>
#include <sys/xattr.h>

#include "proto/identity.h"

#define ATTRIBUTE "user.devprof.checksum"

static Identity checksum_of(int fd)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(fd, FALSE, NULL);
    return file ? identity_from_content(g_mapped_file_get_contents(file),
                                        g_mapped_file_get_length(file))
                : (Identity){0};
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
