/* The compressed forms that kernel modules and .gnu_debugdata come in: gzip, xz and zstd. */
#pragma once

#include <glib.h>

/* NULL if `data` is in none of those forms, is damaged, or unpacks to more than 1 GiB. */
GBytes *decompress(const void *data, size_t size);
