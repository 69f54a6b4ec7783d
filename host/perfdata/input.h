/* The bytes of a recording, mapped into memory. */
#pragma once

#include "host/base/error.h"
#include "proto/cursor.h"

/* What cannot be mapped, such as a pipe or "-", is first copied to an unnamed temporary file. */
GBytes *input_map(const char *path, GError **error);

/* Gives back the memory behind part of a mapping. The bytes can still be read. */
void input_release(Cursor bytes);
