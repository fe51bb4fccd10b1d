/* What the files behind module.h share. */
#pragma once

#include "symbols/module.h"

/* The limit on the memory for sites and rules. */
#define MAX_SITE_BYTES (32U << 20)

struct module {
	struct module_set *set;
	unsigned references;
	struct code_mapping file; /* its range means nothing */
	uint32_t id;		  /* 0 until a stack holds it */
	bool was_read;		  /* `layout` is set */
	bool is_unreachable;	  /* opening is not tried again until it is mapped again */
	dev_t awaited;		  /* a device that was down when the file was needed; or 0 */
	struct elf_layout layout;
	struct interpreter interpreter;

	/* While the file is open, or parked to make room for another. */
	struct root *root;
	bool is_parked;
	void *parked;
	bool is_copy;	 /* what is held is a copy in memory */
	int64_t checked; /* for mapped_file_is_intact() */
	bool is_stale;	 /* it was overwritten, and waits to be closed */

	/* While it is open. */
	int fd;
	struct eh_frame frames; /* without rows until it is needed */
	GList open_link;

	GHashTable *members; /* of an archive: the base for each offset that was mapped; or null */
	GHashTable *sites;   /* by offset in the file */
	GHashTable *rules;
	size_t site_bytes;
	uint32_t overflow_location;

	/* From its first unnamed location until the last is named, the module holds a reference. */
	struct name_job job;
	GArray *unnamed; /* struct name_query, for the next job */

	GList idle_link;
	int64_t idle_since;
};

struct module_set {
	const struct symbols_sink *sink;
	const struct root_set *roots;
	struct namer *namer;
	GHashTable *modules; /* by their `file` */
	GQueue open, idle;   /* the least recently used first */
	GQueue waiting;	     /* with unnamed locations, and no job under way */
	unsigned jobs, max_open;
	size_t index_bytes, site_bytes, copy_bytes;
	int64_t last_sweep;
};

void module_open(struct module *module, const struct code_mapping *mapping,
		 const struct code_view *view);
/* Whether what was just read from its file counts. One that was overwritten is closed. */
bool module_is_intact(struct module *module);
void module_drop_frames(struct module *module);
