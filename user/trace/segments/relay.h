/* A writer that hands its work to a keeper. Private to user/trace. */
#pragma once

#include "trace/encoder.h"
#include "trace/segments/store.h"
#include "trace/writer.h"

struct writer_relay {
	struct store *store;	/* gets the entries that have ids */
	chunk_sink *take_chunk; /* gets the other records, which use those ids */
	bool (*flush)(void *context, bool is_last, GError **error);
	void *context;
};

struct trace_writer *trace_writer_relay(const struct writer_relay *relay,
					const struct trace_header *header);

/* Returns 0, or the errno of a failure. */
int write_whole(int fd, const void *bytes, size_t length);
GError *trace_write_error(int cause);
