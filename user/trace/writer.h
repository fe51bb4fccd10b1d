/* Appends to a trace. Catalog entries may be written before or after the changes that use them. */
#pragma once

#include <glib.h>

#include "trace/census.h"
#include "trace/records.h"

struct trace_writer;

/* Writes to `fd`, a file or a pipe, which stays the caller's. */
struct trace_writer *trace_writer_create(int fd, const struct trace_header *header);
/* Goes on after that many chunks of another writer's. It may write only strings and lines. */
struct trace_writer *trace_writer_resume(int fd, uint32_t sequence, uint32_t next_string);
void trace_writer_destroy(struct trace_writer *writer);

/*
 * Each of these returns the entry's id. The empty string is 0. Equal strings, files and stacks get
 * the same id, until so many have come that the writer forgets them. Past 8 million stack nodes,
 * new ones are STACK_LOST.
 */
uint32_t trace_write_string(struct trace_writer *writer, const char *text);
uint32_t trace_write_file(struct trace_writer *writer, const struct trace_file *file);
uint32_t trace_write_stack(struct trace_writer *writer, const struct trace_stack *stack);
/* As a parent, this is STACK_TRUNCATED with its cause. It is no id for any other use. */
#define TRUNCATED_BY(cause) ((uint32_t)(cause) << STACK_BITS | STACK_TRUNCATED)
/* A stack that ends in a label. With an empty one it is `parent`. */
uint32_t trace_write_label(struct trace_writer *writer, uint32_t parent, const char *text);
uint32_t trace_write_module(struct trace_writer *writer, const struct trace_module *module);
/* `address` is the module's own, as addr2line takes it. Without a module it is the process's. */
uint32_t trace_write_location(struct trace_writer *writer, uint32_t module, uint64_t address);

/* Names a location, innermost function first. One that is never named shows as module+address. */
void trace_write_lines(struct trace_writer *writer, uint32_t location,
		       const struct trace_line *lines, size_t count);

/* Replaces the header's wall time, which is written before the baseline, with that of time 0. */
void trace_write_wall_time(struct trace_writer *writer, uint64_t wall_time);

void trace_write_census(struct trace_writer *writer, const struct census *census);

void trace_write_change(struct trace_writer *writer, const struct change *change);

/*
 * A keeper's writer forgets the entries that nothing needs (see segments/keeper.h). It does so in
 * rounds, and this tells that one has begun. It ends at a tick with TICK_ENDS_ROUND. After that, an
 * id counts only if the ledger had it then, or if it was written or renewed within the round.
 */
bool trace_begin_round(struct trace_writer *writer);
/* Both are false for 0, and for an entry that is forgotten. */
bool trace_renew(struct trace_writer *writer, enum catalog_type type, uint32_t id);
bool trace_knows(struct trace_writer *writer, enum catalog_type type, uint32_t id);

/*
 * Makes all that was written so far readable. A failed write, here or since the last flush, is
 * reported here; after it the writer takes nothing more, and what is in the file stays readable.
 */
bool trace_writer_flush(struct trace_writer *writer, GError **error);
/* Flushes, and marks the trace complete. */
bool trace_writer_finish(struct trace_writer *writer, GError **error);
