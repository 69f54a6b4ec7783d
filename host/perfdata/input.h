/* The bytes of a recording, mapped into memory. */
#pragma once

#include "host/base/error.h"

/* What cannot be mapped, such as a pipe or "-", is first copied to an unnamed temporary file. */
GBytes *input_map(const char *path, GError **error);

/* Gives back the memory behind part of a mapping. The bytes can still be read. */
void input_release(const void *data, size_t size);
