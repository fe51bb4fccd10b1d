/* What the files behind folder.h share. Each call needs the lock. */
#pragma once

#include <stdatomic.h>

#include "trace/segments/folder.h"
#include "trace/segments/retention.h"

struct segment_folder {
	struct folder_options options;
	GThread *thread;
	GAsyncQueue *tasks;
	_Atomic uint64_t backlog; /* of TASK_APPEND */
	_Atomic unsigned begins;  /* that wait */
	_Atomic int failure;

	GMutex lock; /* for the files, and all below */
	GArray *segments;
	int fd; /* of the last one, while it is written; or -1 */
	uint64_t written;
	uint64_t other_bytes; /* the saves, and the folders themselves */
	guint save_count;
	uint64_t most_used, first_number;
	bool has_warned;
};

/* In folder.c. Only history gives way. */
bool folder_make_room(struct segment_folder *folder, uint64_t bytes);
/* The file takes its name once it is whole. Returns it open, or -1 with errno set. */
int folder_write_new(struct segment_folder *folder, int at, const char *name, GBytes *bytes);

/* In folder_saves.c. It sets `other_bytes` and `save_count`. */
void folder_count_saves(struct segment_folder *folder);
/* For a new save with that subject; or with NULL, for a segment. */
bool folder_remove_save(struct segment_folder *folder, const char *subject);
