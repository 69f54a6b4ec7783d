/* The bytes of a recording, mapped into memory. */
#pragma once

#include "host/base/error.h"
#include "proto/cursor.h"

/* Returns a descriptor, or -1. What cannot be mapped, such as a pipe or "-", is first copied to an
 * unnamed temporary file. */
int input_open(const char *path, GError **error);

GBytes *input_map_open_file(int fd, GError **error);
GBytes *input_map(const char *path, GError **error);

/* Gives back the memory behind part of a mapping. The bytes can still be read. */
void input_release(Cursor bytes);
