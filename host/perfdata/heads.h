/* Reads the heads of large samples, which costs less than mapping their pages. Each one's place
 * depends on the one before, so other threads start further on by guess, and keep what they read.
 * A wrong guess only wastes their time. */
#pragma once

#include <glib.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    LARGE_SAMPLE_SIZE = 8 << 10,
    SAMPLE_HEAD_SIZE = 128,
};

typedef struct HeadReader HeadReader;

HeadReader *head_reader_new(int fd);
void head_reader_free(HeadReader *reader);

/* The size of the large sample at `offset`, whose start is then in `head`; zero if there is none.
 * Offsets must not fall. `end` is that of the records. */
size_t head_reader_read(HeadReader *reader, uint64_t offset, uint64_t end,
                        uint8_t head[SAMPLE_HEAD_SIZE]);
