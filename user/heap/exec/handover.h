/*
 * How a new program gets the sampler: two entries at the end of its environment. One is a second
 * LD_PRELOAD, as the loader takes the last, and the other holds a `struct handover`.
 *
 * This folder is compiled into both the recorder and the sampler. It may run after vfork(), so it
 * allocates nothing and keeps its frames small.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define HANDOVER_VARIABLE "RSSBLAME_SAMPLER"
#define PRELOAD_VARIABLE "LD_PRELOAD"

struct file_identity {
	uint64_t device, inode;
};

struct handover {
	uint64_t seed;
	uint32_t mean;
	uint16_t follows_always;
	uint16_t filters; /* of seccomp, under which the recorder itself runs */
	struct file_identity library, loader;
	char path[64]; /* of the library */
};

/* Of any of these lists, which may be null. */
size_t strings_count(char *const *strings);
/* The value if the entry is that variable's, or null. */
const char *entry_value(const char *entry, const char *name);
/* The value of the first such entry, or null. */
const char *environment_value(char *const *environment, const char *name);

/* The list that the loader would take from this environment; empty if there is none. */
const char *preload_list(char *const *environment);

struct preload_item {
	const char *path, *name, *end; /* `name` follows the last slash */
};

/* Takes the first library off the list. */
bool preload_next(const char **list, struct preload_item *item);

/* The bytes that handover_add() needs. */
size_t handover_size(char *const *environment);
/* Builds in `space` a list of the same entries and our two. */
char **handover_add(const struct handover *handover, char *const *environment, void *space);
/* Whether the entry holds a handover. */
bool handover_read(const char *entry, struct handover *handover);
