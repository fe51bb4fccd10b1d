/* Getting by with few descriptors. They are the whole process's, and so is what is counted here. */
#pragma once

#include <glib.h>
#include <sys/stat.h>

/* The names in a folder of /proc that are numbers, as int. */
GArray *list_numbers(const char *path);

/* How many more can be opened. */
unsigned descriptors_left(void);

/* An O_PATH descriptor or -1, for a path in the root `top`, or in our own if that is -1. */
int open_below(int top, const char *path, int flags);

/*
 * Trades an O_PATH descriptor, or -1, for one that reads a regular file, or -1. O_PATH runs no
 * driver's open(), so a FIFO or a device is seen before it can act.
 */
int open_if_regular(int handle, struct stat *status);

/*
 * Closes `fd`, but holds on to its file, even a deleted one, by a mapping that is never read.
 * Returns that, or null.
 */
void *file_park(int fd);
/* Ends the mapping, and returns a descriptor or -1. It needs the right to /proc/PID/map_files. */
int file_unpark(void **parked);
void file_drop_parked(void **parked);

/* Names may be missing for want of something, which this errno tells. Any thread may call it. */
void shortage_note(int cause);
/* Passes on the result of an open(), noting if it failed for want of descriptors. */
int shortage_check(int fd);
/* The last one, or 0. */
int shortage_cause(void);
