/* Loops that use several CPUs. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* One for each CPU, up to where more threads cost more memory than they save time. */
uint32_t parallel_default_threads(void);

/* Calls `work` for each index below `count`, on at most `threads` threads, this one among them.
 * Calls start in the order of their indexes. */
void parallel_for(uint32_t count, uint32_t threads, void (*work)(void *context, uint32_t index),
                  void *context);

/* As g_ptr_array_sort_with_data. */
void parallel_sort(GPtrArray *array, GCompareDataFunc compare, void *data);
