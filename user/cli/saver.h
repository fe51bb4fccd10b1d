/* Saves a trace and a page of each incident, one at a time, and logs a line for it. */
#pragma once

#include "trace/segments/folder.h"
#include "trace/segments/incidents.h"

struct saver;

/* Its thread takes the caller's priority and signal mask. */
struct saver *saver_create(struct segment_folder *folder, GError **error);
/* Once the last segment has ended. It waits for the saves that are due. */
void saver_destroy(struct saver *saver);

/* It never waits. One that repeats too often is skipped. For one thread. */
void saver_add(struct saver *saver, const struct incident *incident);

struct saver_counts {
	uint64_t saved, skipped;
};

struct saver_counts saver_counts(const struct saver *saver);
