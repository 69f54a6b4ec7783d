/* A deadline for an answer that may be long. Only a real amount of data moves it, so that a device
 * cannot hold the host by trickling bytes, or by sending without end. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    PATIENCE_SECONDS = 120
};

typedef struct {
    int64_t deadline;
    uint64_t bytes;
} Patience;

Patience patience_start(void);
void patience_count(Patience *patience, size_t bytes);
/* Zero once it has run out. */
int patience_left_ms(const Patience *patience);
