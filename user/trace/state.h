/* An open trace, as the files that read it share it. Private to this folder. */
#pragma once

#include "containers/interner.h"
#include "trace/layout.h"
#include "trace/reader.h"

#define FIRST_EVENT_TYPE CHANGE_MARK
#define EVENT_TYPES (CHANGE_LOSS - FIRST_EVENT_TYPE + 1)

struct trace {
	struct trace_summary summary;
	GStringChunk *text;
	GPtrArray *allocations; /* the lines that were handed out */

	/* The file: chunks.c. */
	int fd;
	bool is_followed, is_regular_file; /* a followed file is the caller's */
	uint64_t offset;		   /* the size of its header and of the chunks found */
	uint32_t sequence;
	GByteArray *buffer; /* the file from `offset` on */
	size_t filled;
	GArray *chunks; /* struct chunk: those that hold changes */

	/* The catalog: catalog.c. Each array is indexed by id, so it starts with an empty entry. */
	bool has_header;
	GArray *strings, *files, *modules, *locations, *stacks;
	GHashTable *commands; /* the ids of the strings that are masked */
	GPtrArray *censuses;
	struct census *next_census; /* has the groups that came ahead of it */

	/* What the changes tell: tables.c. */
	struct instant before; /* just before the change being added */
	GPtrArray *processes, *events[EVENT_TYPES];
	GArray *gaps;
	GHashTable *by_id, *latest_by_pid; /* of processes */
	GHashTable *spaces;		   /* to a GQueue of their processes, while they have any */
	GHashTable *thread_names;
	GPtrArray *unsettled;	   /* struct program_entry: those whose service is to be found */
	GHashTable *forked_spaces; /* those that no process has entered yet */

	/* services.c */
	Interner *services, *service_names;
};

struct stack_entry {
	struct trace_stack stack;
	uint16_t depth;
	bool allocates;
	uint8_t cut;
};

/* A process from its start or an exec up to the next exec. */
struct program_entry {
	struct trace_identity *first;
	const struct trace_identity *parent; /* as it was then; NULL if it is not in the trace */
	bool is_forked, is_unsettled;
};

struct chunk {
	enum chunk_kind kind;
	uint64_t offset; /* in the file */
	uint32_t crc;
	size_t size;	      /* with its header */
	const uint8_t *bytes; /* from its header on; NULL where it is to be read again */
};

enum chunk_status {
	CHUNK_FOUND,
	CHUNK_NOT_YET, /* a pipe has no more for now */
	CHUNK_FILE_ENDS,
	CHUNK_DAMAGED,
	CHUNK_FAILED, /* with an error */
};

/* The chunk's bytes are valid until the next call. It waits, unless the trace is followed. */
enum chunk_status chunk_read(struct trace *trace, struct chunk *chunk, GError **error);
/* Inflates a chunk into `buffer`, which it resizes. */
bool chunk_inflate(const struct trace *trace, const struct chunk *chunk, GByteArray *buffer,
		   struct span *records, GError **error);

void catalog_init(struct trace *trace);
/* Adds a chunk's entries, and stops at one that leaves `records` malformed. */
void catalog_read(struct trace *trace, struct span *records);
/* A string that is a command line. From now on it has no secrets, for trace_string() too. */
const char *catalog_command(const struct trace *trace, uint64_t id);
void catalog_note_allocation(struct trace *trace, uint32_t stack);

void process_entry_destroy(void *entry);
/* Also gives the summary the last instant, the start, the losses and the audit's corrections. */
void tables_add(struct trace *trace, const struct change *change);
/* Brings the services, and the `last` of living identities, up to date. */
void tables_settle(struct trace *trace);

void services_init(struct trace *trace);
/* Gives each of the entry's identities its program and its service. The parent must have its own.
 */
void services_assign(struct trace *trace, const struct program_entry *entry);
