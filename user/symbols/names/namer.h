/* Finds the names of addresses in the background: a thread here, and a worker in the sandbox. */
#pragma once

#include "symbols/files/roots.h"
#include "symbols/names/file_index.h"
#include "symbols/names/protocol.h"
#include "symbols/symbols.h"

struct name_query {
	uint64_t address;
	uint32_t location;
};

/* Used again for each batch of one file. It belongs to the namer until it is collected. */
struct name_job {
	void *context;
	int fd;
	const struct root *root;
	const char *path;
	const struct elf_layout *layout;
	GArray *queries;		/* struct name_query */
	const struct file_index *index; /* where else dwz's file may be; or null */

	/* These start as zero, and are the namer's own. */
	uint64_t serial;
	enum name_sources sources;
};

struct namer;

struct namer *namer_create(bool debuginfod, uint64_t memory);
/* Before any job, where no recording waits: gives DWARF more time, and half of `memory`. */
void namer_be_patient(struct namer *namer, uint64_t memory);
/* False if its thread is stuck. The jobs, and all that they point to, must then be left alone. */
bool namer_destroy(struct namer *namer);

void namer_submit(struct namer *namer, struct name_job *job);
/* Gets the job's context and at least one line, innermost first. They are valid during the call. */
typedef void name_taker(void *context, uint32_t location, const struct trace_line *lines,
			size_t count);
/* Hands over names until a job is done, which it returns. Null if none is yet. */
struct name_job *namer_collect(struct namer *namer, name_taker *take);
/* Waits until there is something to collect, or until that monotonic time. */
void namer_wait(struct namer *namer, int64_t deadline);
/* From that monotonic time on, debug information is passed over. */
void namer_skip_dwarf_from(struct namer *namer, int64_t time);
