/* The files behind executable mappings. Each is identified and opened when it is first mapped, so
 * that it can still be sent after it was replaced or deleted, or its container has gone. */
#pragma once

#include <sys/types.h>

#include "agent/failure.h"
#include "agent/outbox.h"
#include "proto/records.h"

typedef struct Binaries Binaries;

/* A mapping as the kernel reports it: with a build id in `mapping.identity`, or with an inode. */
typedef struct {
    pid_t pid;
    RecordMapping mapping;
    uint64_t device, inode;
    uint64_t time; /* zero if it was found in /proc */
} MappedFile;

/* Lives as long as the agent. */
Binaries *binaries_new(void);

/* IDENTITY_UNKNOWN if the file that was mapped cannot be reached any more. */
Identity binaries_identify(Binaries *binaries, const MappedFile *file);

/* The descriptor that is held for an identity, or -1. */
int binaries_held_fd(const Binaries *binaries, const Identity *identity);

/* Opens the file that is mapped, by way of the process where its path no longer leads there. */
int mapped_file_open(const MappedFile *file);

/* Sends a binary as data. */
bool binaries_send(Binaries *binaries, const WirePull *pull, const char *path, Outbox *outbox,
                   WirePulled *pulled, Failure *failure);
