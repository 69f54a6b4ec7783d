/* Long output, made a chunk at a time on several threads and written in order. Both calls stop at
 * the first write that fails, and leave its cause in errno. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Appends the text of the items from `first` to before `end`. */
typedef void (*ChunkMaker)(const void *context, size_t first, size_t end, GString *text);

void chunks_write(size_t item_count, size_t chunk_items, ChunkMaker make, const void *context,
                  FILE *out);

/* Appends the next chunk's text and gives its number, counting from zero. False if none is left. */
typedef bool (*ChunkSource)(void *context, uint32_t worker, GString *text, size_t *number);

void chunks_write_from(ChunkSource source, void *context, uint32_t threads, FILE *out);
