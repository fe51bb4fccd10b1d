/* A folder of segments that stays within its size. A thread writes to it, so nobody else waits. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define SAVED_FOLDER "saved"
#define FOLDER_LEAST_SIZE (128 << 10)

struct folder_options {
	int fd; /* becomes the folder's */
	const char *path;
	uint64_t size;
	uid_t owner; /* of new files; -1 for ours */
	gid_t group;
	void (*say)(const char *format, ...) G_GNUC_PRINTF(1, 2); /* from any thread */
};

struct segment_folder;

/* Fails if another recorder has it. Its thread takes the caller's priority and signal mask. */
struct segment_folder *folder_open(const struct folder_options *options, GError **error);
/* Waits for what is still to be written. */
void folder_close(struct segment_folder *folder);

const struct folder_options *folder_options(const struct segment_folder *folder);
/* The segments below this number are an earlier recorder's. */
uint64_t folder_first_number(const struct segment_folder *folder);

/* Each takes the bytes over. `time` is in seconds since the epoch. */
void folder_begin_segment(struct segment_folder *folder, GBytes *checkpoint, int64_t time);
/* False if the segment is given up, since the disk is full or too slow. Begin another later. */
bool folder_append(struct segment_folder *folder, GBytes *bytes);
bool folder_is_busy(struct segment_folder *folder);
/* Waits until all is written. Returns 0, or the errno that the latest segment was given up for. */
int folder_sync(struct segment_folder *folder);

struct save {
	const char *cause; /* "oom" is kept the longest */
	const char *comm;
	uint32_t pid;
	int64_t time;
	int trace, page; /* files to copy; the second may be empty */
};

/* Its path without an ending. The caller frees it. */
char *folder_save_path(const struct segment_folder *folder, const struct save *save);
/* It waits. Returns 0 or an errno: EDQUOT if the saves that are there have the better claim. */
int folder_save(struct segment_folder *folder, const struct save *save);
