/* The compressed forms that kernel modules and .gnu_debugdata come in: gzip, xz and zstd. */
#pragma once

#include <glib.h>

/* The most that `size` bytes may unpack to. */
size_t decompress_proportionate_size(size_t size);

/* NULL if `data` is in none of those forms, is damaged, or unpacks to more than that or 1 GiB. */
GBytes *decompress(const void *data, size_t size);
