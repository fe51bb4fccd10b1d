/* Getting by with few descriptors. They are the whole process's, and so is what is counted here. */
#pragma once

/* How many more can be opened. */
unsigned descriptors_left(void);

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
/* The last one, or 0. */
int shortage_cause(void);
