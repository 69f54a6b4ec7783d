/* Allocation for code that cannot use GLib. As there, running out of memory ends the program. */
#pragma once

#include <stddef.h>

void *memory_zeroed(size_t count, size_t size) __attribute__((returns_nonnull));
void *memory_resize(void *block, size_t count, size_t size) __attribute__((returns_nonnull));
char *memory_copy_string(const char *text) __attribute__((returns_nonnull));

/* Grows a plain array by one element, and is that element, for assignment. */
#define ARRAY_PUSH(array, count)                                                                   \
    (*((array) = ((count) & ((count)-1))                                                           \
                     ? (array)                                                                     \
                     : memory_resize(array, (count) ? 2 * (size_t)(count) : 1, sizeof *(array)),   \
       &(array)[(count)++]))

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
