#pragma once

#include <stdint.h>

/* Calls `work` for each index below `count`, on at most `threads` threads, this one among them. */
void parallel_for(uint32_t count, uint32_t threads, void (*work)(void *context, uint32_t index),
                  void *context);
