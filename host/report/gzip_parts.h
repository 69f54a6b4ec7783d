/* A gzip file made of parts that are deflated apart, and so on any thread. It is still one member,
 * since some readers stop after the first. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <stdio.h>

/* Of some data before deflating. Starts zeroed. */
typedef struct {
    uint32_t crc;
    size_t size;
} GzipSum;

void gzip_start(FILE *out);

/* Appends a part to `packed`. Parts must reach the file in the order that their sums are added. */
GzipSum gzip_pack(const GByteArray *data, GString *packed);
void gzip_add_sum(GzipSum *whole, GzipSum part);

void gzip_end(GzipSum whole, FILE *out);
