#include "query/compare/noise.h"

/*
 * A fault on a file maps the 64 KiB around it. Which pages those are, and so who comes first,
 * depends on the file's random address.
 */
#define MOST_FILE_NOISE (256 << 10)

static uint32_t site_of(struct call_sites *sites, const struct result *result,
			const struct row *row)
{
	const char *comm = groupings[result->query.by].shows_comm ? row->comm : NULL;

	return call_sites_find(sites, comm, row->stack, row->leaf)->id;
}

GArray *site_changes(struct call_sites *sites, const struct result *difference)
{
	GArray *changes = g_array_new(FALSE, TRUE, sizeof(struct site_change));

	for (guint i = 0; i < difference->rows->len; i++) {
		const struct row *row = &g_array_index(difference->rows, struct row, i);
		uint32_t id = site_of(sites, difference, row);
		struct site_change *change;

		g_array_set_size(changes, MAX(changes->len, id + 1));
		change = &g_array_index(changes, struct site_change, id);
		if (row->variance <= 0) {
			change->file_bytes += row->kind == KIND_FILE ? row->bytes : 0;
			continue;
		}
		change->estimated.bytes += row->bytes;
		change->estimated.variance += row->variance;
		if (!is_noise((struct amount){row->bytes, row->variance}))
			change->largest = MAX(change->largest, ABS(row->bytes));
	}
	return changes;
}

/* A call site goes by all its stacks, but bytes that went from one to another are a change too. */
static const char *noise_label(const struct result *difference, const struct row *row,
			       const struct site_change *change)
{
	double largest = (double)change->largest;

	if (row->variance > 0)
		return is_noise(change->estimated) &&
				       largest * largest <= change->estimated.variance
			       ? SAMPLING_NOISE_LABEL
			       : NULL;
	return row->kind == KIND_FILE && grouping_shows_stacks(difference->query.by) &&
			       !metrics[difference->metric].is_mapped &&
			       MAX(ABS(row->bytes), ABS(change->file_bytes)) <= MOST_FILE_NOISE
		       ? FILE_NOISE_LABEL
		       : NULL;
}

void gather_noise(struct result *difference)
{
	g_autoptr(CallSites) sites = call_sites_create(difference->trace);
	g_autoptr(GArray) changes = site_changes(sites, difference);

	for (guint i = 0; i < difference->rows->len; i++) {
		struct row *row = &g_array_index(difference->rows, struct row, i);
		const char *label = noise_label(difference, row,
						&g_array_index(changes, struct site_change,
							       site_of(sites, difference, row)));

		if (label) {
			row->stack = STACK_NONE;
			row->leaf = label;
		}
	}
}
