/*
 * The trace fuzzer's inputs. They hold plain records, so that no mutation is lost in the
 * compression or fails a checksum: a plan, and then the records of all chunks in one series.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

/* What to do with the trace. It is a part of the input, so that a mutation keeps to one command. */
struct plan {
	uint8_t command, selection, metric, by, instants, switches, page;
	uint8_t damage, damage_at[2]; /* see trace_input_pack() */
};

/*
 * Returns the file for an input, which must hold a plan. For one in sixteen values of `damage`,
 * a bit of the file is flipped or the file is cut.
 */
GByteArray *trace_input_pack(const uint8_t *data, size_t size);

/* Changes the plan or one record, and starts an empty input off with a trace that has every type.
 */
size_t trace_input_mutate(uint8_t *data, size_t size, size_t max_size, unsigned seed);
