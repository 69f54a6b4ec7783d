/* A build id says nothing of the rest of a file. So a stored file carries a checksum, in an
 * extended attribute, where the file system has those. */
#pragma once

#include <stdbool.h>

#include "proto/identity.h"

void checksum_attach(int fd, Identity content);

/* True also for a file that has none. */
bool checksum_holds(int fd);
