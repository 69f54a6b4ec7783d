/* Long output, made a chunk at a time on several threads and written in order. */
#pragma once

#include <glib.h>
#include <stdio.h>

/* Appends the text of the items from `first` to before `end`. */
typedef void (*ChunkMaker)(const void *context, size_t first, size_t end, GString *text);

/* Stops at the first write that fails, and leaves its cause in errno. */
void chunks_write(size_t item_count, size_t chunk_items, ChunkMaker make, const void *context,
                  FILE *out);
