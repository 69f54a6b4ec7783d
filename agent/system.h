/* Small helpers over files, /proc and clocks. On failure, errno says why. */
#pragma once

#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <sys/types.h>

#include "proto/buffer.h"

#define NS_PER_MS 1000000ULL
#define NS_PER_SECOND 1000000000ULL

/* A local descriptor that closes itself, unless it is negative. */
#define AUTO_FD __attribute__((cleanup(fd_close))) int
void fd_close(int *fd);

/* Takes a descriptor out of an AUTO_FD. */
int fd_steal(int *fd);

bool fd_write_all(int fd, const void *data, size_t size);
bool fd_read_all(int fd, Buffer *out);

typedef struct {
    char text[PATH_MAX + 64];
} Path;

Path path_format(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Appends the file's content. */
bool file_read(const char *path, Buffer *out);

/* Replaces `out` with the content less its last newline, and returns that; NULL on failure. */
char *file_read_line(const char *path, Buffer *out);

/* For a file that exists, such as one in /proc or /sys. */
bool file_write_line(const char *path, const char *text);

/* Opens a regular file for reading, and never a device or FIFO that a path was aimed at. */
int file_open_regular(const char *path);
/* The same for `path` below the folder `root`, following no link in `path`. The kernel reports no
 * path with a link in it, so such a link was put there afterwards. */
int file_open_as_reported(const char *root, const char *path);

/* Appends each name but "." and "..", with its NUL. */
bool folder_list(const char *path, Buffer *names);

/* Zero unless `text` is a number above zero, and nothing else. */
pid_t pid_parse(const char *text);

/* The last number on a line of /proc/PID/status, such as "Tgid"; -1 without one. */
long proc_status_number(pid_t pid, const char *field);

const char *boot_id_read(Buffer *out);

/* CLOCK_MONOTONIC, which our events use too. */
uint64_t clock_now_ns(void);

/* What CLOCK_REALTIME read at a time of clock_now_ns. */
uint64_t clock_wall_ns(uint64_t monotonic_ns);
uint64_t timespec_ns(const struct timespec *time);

void sleep_ms(unsigned milliseconds);
pthread_t thread_start(void *(*run)(void *), void *argument);
