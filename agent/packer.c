#include "agent/packer.h"

#include <unistd.h>
#include <zlib.h>

enum {
    BUSY_BACKLOG = 4 * WIRE_MAX_INFLATED,
    FULL_BACKLOG = 2 * BUSY_BACKLOG,
};

bool packer_send_file(Outbox *outbox, int fd)
{
    AUTO_BUFFER storage = {0};
    uint8_t *plain = buffer_reserve(&storage, 2 * (size_t)WIRE_MAX_INFLATED);
    uint8_t *packed = plain + WIRE_MAX_INFLATED;
    ssize_t length;
    while ((length = read(fd, plain, WIRE_MAX_INFLATED)) > 0) {
        uLongf packed_size = (uLongf)length;
        if (outbox_backlog(outbox) >= BUSY_BACKLOG &&
            compress2(packed, &packed_size, plain, (uLong)length, Z_BEST_SPEED) == Z_OK)
            outbox_send(outbox, WIRE_DEFLATED_DATA, packed, packed_size);
        else
            outbox_send(outbox, WIRE_DATA, plain, (size_t)length);
        outbox_wait_below(outbox, FULL_BACKLOG);
    }
    return length == 0;
}
