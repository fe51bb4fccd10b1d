/* Joining segments that may hold anything, and turning one checkpoint into another. */
#include <glib/gstdio.h>

#include "fuzz.h"
#include "ledger/checkpoint.h"
#include "trace/layout.h"
#include "trace_builder.h"
#include "trace_input.h"

static void ignore(void *context G_GNUC_UNUSED, const struct change *change G_GNUC_UNUSED)
{
}

static void assert_same_spaces(struct ledger *wanted, struct ledger *known)
{
	g_autoptr(GPtrArray) spaces = ledger_all_spaces(wanted), others = ledger_all_spaces(known);

	g_assert_cmpuint(spaces->len, ==, others->len);
	for (guint i = 0; i < spaces->len; i++) {
		const struct space *space = spaces->pdata[i], *other = others->pdata[i];

		g_assert_cmpint(space->totals.mapped, ==, other->totals.mapped);
		for (enum page_kind kind = 0; kind < KIND_COUNT; kind++)
			for (enum measure measure = 0; measure <= MEASURE_SWAP; measure++)
				g_assert_cmpint(totals_of_kind(&space->totals, kind, measure), ==,
						totals_of_kind(&other->totals, kind, measure));
	}
}

static void restate(struct trace *trace, uint64_t known_changes)
{
	g_autoptr(Checkpoint) known = checkpoint_create(), wanted = checkpoint_create();
	struct trace_cursor *cursor = trace_cursor_create(trace);
	const struct change *change;

	for (uint64_t position = 0; !ledger_is_overfull(checkpoint_ledger(wanted)) &&
				    (change = trace_cursor_next(cursor, NULL));
	     position++) {
		checkpoint_apply(wanted, change);
		if (position < known_changes)
			checkpoint_apply(known, change);
	}
	trace_cursor_destroy(cursor);
	if (ledger_is_overfull(checkpoint_ledger(wanted)))
		return;
	checkpoint_restate(wanted, known, ignore, NULL);
	assert_same_spaces(checkpoint_ledger(wanted), checkpoint_ledger(known));
}

/* The trace's chunks, behind one that makes it a segment. */
static void write_segment(const char *path, const GByteArray *file, uint8_t run, uint8_t ordinal)
{
	g_autoptr(GByteArray) segment = g_byte_array_new(), records = g_byte_array_new();
	struct chunk_header header;

	file_header_append(segment);
	record_append(records, CATALOG_SEGMENT, (uint8_t[]){run, ordinal}, 2);
	chunk_append(segment, CHUNK_CATALOG, 0, records);
	for (size_t at = sizeof(struct file_header); at + sizeof(header) <= file->len;
	     at += header.stored_bytes) {
		memcpy(&header, file->data + at, sizeof(header));
		at += sizeof(header);
		if (header.stored_bytes > file->len - at)
			break;
		header.sequence++;
		header.crc = chunk_crc(&header, file->data + at);
		g_byte_array_append(segment, (const uint8_t *)&header, sizeof(header));
		g_byte_array_append(segment, file->data + at, header.stored_bytes);
	}
	g_assert_true(g_file_set_contents_full(path, (const char *)segment->data, segment->len,
					       G_FILE_SET_CONTENTS_NONE, 0600, NULL));
}

static void join(const GByteArray *file, const struct plan *plan)
{
	g_autofree char *folder = g_dir_make_tmp("rssblame-fuzz-XXXXXX", NULL);
	g_autofree char *first = g_build_filename(folder, "00000001-20260101T000000Z.rssb", NULL);
	g_autofree char *second = g_build_filename(folder, "00000002-20260101T010000Z.rssb", NULL);

	write_segment(first, file, 1, 1);
	write_segment(second, file, 1 + plan->switches % 2, 3);
	trace_close(trace_open(folder, NULL));
	g_assert_true(!g_unlink(first) && !g_unlink(second) && !g_rmdir(folder));
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	return trace_input_mutate(data, size, max_size, seed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct plan *plan = (const struct plan *)data;
	g_autoptr(GByteArray) file = size >= sizeof(*plan) ? trace_input_pack(data, size) : NULL;
	g_autoptr(Trace) trace = file ? trace_from_bytes(file->data, file->len, NULL) : NULL;

	if (trace)
		restate(trace, plan->page);
	if (file && plan->command % 2)
		join(file, plan);
	return 0;
}
