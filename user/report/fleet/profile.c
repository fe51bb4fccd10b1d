/* Fits a profile to a store by merging its smallest stacks. The total of each kind stays. */
#include "containers/interner.h"
#include "report/fleet/labels.h"
#include "report/fleet/writers.h"
#include "report/formats/pprof.h"

/* Pyroscope's defaults. It counts the bytes before compression. */
#define MOST_SAMPLES 16000
#define MOST_BYTES (4 << 20)

static GArray *selected_rows(const struct result *result, const struct selection *selection)
{
	GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct row));

	for (guint i = 0; i < result->rows->len; i++) {
		const struct row *row = &g_array_index(result->rows, struct row, i);

		if (selection_has_process(selection, row->process))
			g_array_append_vals(rows, row, 1);
	}
	return rows;
}

/*
 * Leaves `most` rows, and one more for each kind. The largest stay. The others become one for each
 * process and kind, and lose their process too where a quarter of `most` is too few for that.
 */
static GArray *merged_rows(const GArray *rows, guint most)
{
	GArray *merged = g_array_new(FALSE, FALSE, sizeof(struct row));
	g_autoptr(Interner) sums = interner_create(offsetof(struct row, bytes), 0);
	guint kept = rows->len <= most ? rows->len : most - most / 4;
	int64_t unlisted[KIND_COUNT] = {0};

	g_array_append_vals(merged, rows->data, kept);
	for (guint i = kept; i < rows->len; i++) {
		const struct row *row = &g_array_index(rows, struct row, i);
		struct row sum = {row->process, .comm = row->comm, .leaf = OTHER_LABEL,
				  .kind = row->kind};
		guint index = kept + interner_add(sums, &sum, NULL);

		if (index >= most) {
			unlisted[row->kind] += row->bytes;
			continue;
		}
		if (index == merged->len)
			g_array_append_val(merged, sum);
		g_array_index(merged, struct row, index).bytes += row->bytes;
	}
	for (enum page_kind kind = 0; kind < KIND_COUNT; kind++) {
		struct row sum = {.comm = OTHER_LABEL,
				  .leaf = OTHER_LABEL,
				  .kind = kind,
				  .bytes = unlisted[kind]};

		g_array_append_val(merged, sum);
	}
	return merged;
}

bool heap_profile_write(const struct result *result, const struct selection *selection, FILE *out,
			GError **error)
{
	g_autoptr(GArray) rows = selected_rows(result, selection);

	for (uint64_t most = MIN(rows->len, MOST_SAMPLES - KIND_COUNT);;) {
		g_autoptr(GArray) merged = merged_rows(rows, most);
		g_autoptr(GString) message = pprof_encode_served(result, merged);

		if (message->len <= MOST_BYTES)
			return pprof_compress(message, out, error);
		/* Fewer rows share fewer names, so aim low. */
		most = most * (MOST_BYTES * 3 / 4) / message->len;
	}
}
