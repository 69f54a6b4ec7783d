/* Arrays that may take megabytes. In huge pages they cost far fewer page faults and TLB misses. */
#pragma once

#include <stddef.h>

/* For g_free. */
void *large_new(size_t count, size_t item_size);
void *large_zeroed(size_t count, size_t item_size);

/* Moves pages in place of copying them, where it can. */
void *large_resize(void *block, size_t count, size_t item_size);

/* For an array from elsewhere, before it is filled. */
void large_advise(void *block, size_t size);

#define LARGE_ZEROED(Type, count) ((Type *)large_zeroed(count, sizeof(Type)))
