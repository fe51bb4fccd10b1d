#include "report/html/series.h"

#include <string.h>

#include "containers/interner.h"
#include "query/aggregator.h"
#include "query/replay/process_names.h"
#include "report/html/packed_table.h"

/* Address space comes cheap, and should not push resident pages out of the tree. */
#define MAPPED_PER_RESIDENT 64

/* What a run of entries has in common. The numbers are of snapshots. */
struct block {
	uint16_t born;		       /* the first one after the pages were made resident */
	uint16_t named_from, named_to; /* the ends of the windows in which their name holds */
	uint16_t process;
	uint8_t source, by, kind, is_inherited;
};

struct entry {
	struct block block;
	uint32_t node;
	int64_t bytes;
};

/* Of one program's short-lived processes, which have much in common. */
struct program_key {
	const char *comm;
	struct blame blame;
	uint32_t source, process;
};

struct node_key {
	struct group group;
	const char *comm;
	uint32_t by, is_program;
};

/* The entry that one grouping added last. Neighbouring differences tend to share it. */
struct latest {
	struct node_key key;
	struct call_node *node;
	struct entry entry;
};

struct source {
	struct series *series;
	enum metric metric;
	struct aggregator *aggregator; /* NULL for a metric that is no source */
};

struct series {
	const struct report *report;
	struct ledger *ledger;
	const struct process_list *processes;
	const struct snapshots *snapshots;
	struct stack_set *stacks;
	struct source sources[METRIC_COUNT];
	struct interner *programs; /* from struct program_key to bytes, since the last snapshot */
	struct interner *nodes; /* to a struct call_node *, which is NULL for what a filter hides */
	GArray *snapshot_of_epoch;
	struct latest latest[BY_COUNT];
	GArray *open;	   /* the entries of the next snapshot */
	GPtrArray *closed; /* those of each so far */
	uint64_t rows;
};

static struct call_node *node_of(struct series *series, const struct node_key *key)
{
	const struct report *report = series->report;
	bool is_new;
	struct call_node **node = interner_get(series->nodes, key, &is_new);
	g_autofree char *leaf = NULL;

	if (!is_new)
		return *node;
	leaf = key->is_program ? g_strdup("[short-lived processes]")
			       : group_leaf(report->trace, key->by, &key->group);
	if (stack_filter_judge(report->query->filter, report->trace, key->group.stack, leaf) ==
	    VERDICT_KEPT)
		*node = stack_set_add(
			series->stacks, key->by, key->comm,
			grouping_shows_stacks(key->by) ? key->group.stack : STACK_NONE, leaf);
	return *node;
}

static void flush_latest(struct series *series, struct latest *latest)
{
	struct entry *entry = &latest->entry;

	if (latest->node && entry->bytes) {
		entry->node = latest->node->id;
		latest->node->self +=
			ABS(entry->bytes) / PAGE_BYTES *
			(metrics[entry->block.source].is_mapped ? 1 : MAPPED_PER_RESIDENT);
		g_array_append_vals(series->open, entry, 1);
	}
	entry->bytes = 0;
}

/* `process` is NULL for a program's short-lived ones. */
static void add_entry(struct series *series, const struct trace_process *process, const char *comm,
		      const struct blame *blame, struct entry entry)
{
	entry.block.born =
		blame->epoch < series->snapshot_of_epoch->len
			? g_array_index(series->snapshot_of_epoch, uint16_t, blame->epoch)
			: series->closed->len;
	entry.block.kind = blame->kind;
	entry.block.is_inherited = blame->is_inherited;
	for (enum grouping by = 0; by < BY_COUNT; by++) {
		struct latest *latest = &series->latest[by];
		struct node_key key = {group_of(by, process, blame, series->report->query->filter),
				       comm, by, !process && groupings[by].is_per_process};
		bool is_same_node = !memcmp(&key, &latest->key, sizeof(key));

		entry.block.by = by;
		if (!is_same_node ||
		    memcmp(&entry.block, &latest->entry.block, sizeof(entry.block)) != 0)
			flush_latest(series, latest);
		if (!is_same_node)
			latest->node = node_of(series, &key);
		latest->key = key;
		latest->entry.block = entry.block;
		latest->entry.bytes += entry.bytes;
	}
}

/* Figures go under a program's name at their window's end, so once under each name still to come.
 */
static void add_under_names(struct series *series, const struct trace_identity *named,
			    const struct blame *blame, struct entry entry)
{
	uint32_t count = series->snapshots->all->len;

	for (uint32_t now = series->closed->len; now < count;
	     now = entry.block.named_from = entry.block.named_to) {
		named = identity_at(named, snapshot_at(series->snapshots, now)->at);
		entry.block.named_to =
			named->next && named->next->cause == CHANGE_PROCESS_RENAME
				? snapshots_first_from(series->snapshots, named->next->first)
				: count;
		add_entry(series, named->process, named->comm, blame, entry);
	}
}

static void add_difference(void *context, const struct space *space, const struct blame *blame,
			   int64_t bytes)
{
	const struct source *source = context;
	struct series *series = source->series;
	const struct trace_identity *identity = space->identity;
	struct program_key key = {identity->comm, *blame, source->metric,
				  process_list_index(series->processes, identity->process)};

	key.blame.tid = 0;
	if (process_list_at(series->processes, key.process)->program)
		*(int64_t *)interner_get(series->programs, &key, NULL) += bytes;
	else
		add_under_names(series, identity, blame,
				(struct entry){{.process = key.process, .source = key.source},
					       .bytes = bytes});
}

static void open_snapshot(struct series *series)
{
	series->programs = interner_create(sizeof(struct program_key), sizeof(int64_t));
	series->open = g_array_new(FALSE, FALSE, sizeof(struct entry));
}

struct series *series_create(const struct report *report, struct replay *replay,
			     const struct process_list *processes,
			     const struct snapshots *snapshots, struct stack_set *stacks)
{
	struct series *series = g_new(struct series, 1);
	unsigned fields = BLAME_EPOCH;

	*series = (struct series){
		report,
		replay_ledger(replay),
		processes,
		snapshots,
		stacks,
		.nodes = interner_create(sizeof(struct node_key), sizeof(struct call_node *)),
		.snapshot_of_epoch = g_array_new(FALSE, FALSE, sizeof(uint16_t)),
		.closed = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref),
	};
	open_snapshot(series);
	for (enum grouping by = 0; by < BY_COUNT; by++)
		fields |= groupings[by].fields;
	for (enum metric metric = METRIC_RESIDENT; metric < METRIC_COUNT; metric++) {
		struct source *source = &series->sources[metric];

		if (metrics[metric].source == metric)
			*source = (struct source){
				series, metric,
				aggregator_create(replay, metric, fields, add_difference, source)};
	}
	return series;
}

void series_destroy(struct series *series)
{
	if (!series)
		return;
	interner_destroy(series->programs);
	g_array_unref(series->open);
	interner_destroy(series->nodes);
	g_array_unref(series->snapshot_of_epoch);
	g_ptr_array_unref(series->closed);
	g_free(series);
}

static int compare_entries(const void *one, const void *other)
{
	const struct entry *a = one, *b = other;
	int order = memcmp(&a->block, &b->block, sizeof(a->block));

	return order ? order : (int)a->node - (int)b->node;
}

/* Leaves one entry for each block and node, in their order, and returns how many that is. */
static guint merge_entries(GArray *array)
{
	struct entry *entries = (struct entry *)array->data;
	guint count = 0;

	g_array_sort(array, compare_entries);
	for (guint i = 0; i < array->len; i++) {
		if (i + 1 < array->len && !compare_entries(&entries[i], &entries[i + 1]))
			entries[i + 1].bytes += entries[i].bytes;
		else if (entries[i].bytes)
			entries[count++] = entries[i];
	}
	return g_array_set_size(array, count)->len;
}

static void close_snapshot(struct series *series)
{
	g_autoptr(Interner) programs = series->programs;

	for (uint32_t id = 0; id < interner_count(programs); id++) {
		const struct program_key *key = interner_key(programs, id);
		struct block block = {.named_to = series->snapshots->all->len,
				      .process = key->process,
				      .source = key->source};

		add_entry(series, NULL, key->comm, &key->blame,
			  (struct entry){block, .bytes = *(int64_t *)interner_value(programs, id)});
	}
	for (enum grouping by = 0; by < BY_COUNT; by++)
		flush_latest(series, &series->latest[by]);
	series->rows += merge_entries(series->open);
	g_ptr_array_add(series->closed, g_array_copy(series->open));
	g_array_unref(series->open);
}

bool series_take(struct series *series)
{
	uint16_t snapshot = series->closed->len;

	for (uint32_t next = ledger_next_epoch(series->ledger);
	     series->snapshot_of_epoch->len < next;)
		g_array_append_val(series->snapshot_of_epoch, snapshot);
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
		if (series->sources[metric].aggregator)
			aggregator_update(series->sources[metric].aggregator);
	close_snapshot(series);
	open_snapshot(series);
	return aggregator_guessed_bytes(series->sources[METRIC_RESIDENT].aggregator);
}

void series_stop(struct series *series)
{
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
		if (series->sources[metric].aggregator)
			aggregator_stop(series->sources[metric].aggregator);
}

uint64_t series_rows(const struct series *series)
{
	return series->rows;
}

uint64_t series_visits(const struct series *series)
{
	return aggregator_visits(series->sources[METRIC_RESIDENT].aggregator) +
	       aggregator_visits(series->sources[METRIC_VIRTUAL].aggregator);
}

static void pack_snapshot(struct packed_table *blocks, struct packed_table *packed,
			  uint32_t snapshot, const GArray *merged)
{
	const struct entry *entries = (const struct entry *)merged->data;

	for (guint i = 0, first = 0; i < merged->len; i++) {
		const struct block *block = &entries[i].block;

		TABLE_ADD(packed, entries[i].node, entries[i].bytes / (int64_t)PAGE_BYTES);
		if (i + 1 < merged->len && !memcmp(block, &entries[i + 1].block, sizeof(*block)))
			continue;
		TABLE_ADD(blocks, snapshot, block->born, block->named_from, block->named_to,
			  block->process, block->source, block->by, block->kind,
			  block->is_inherited, i + 1 - first);
		first = i + 1;
	}
}

void series_write(const struct series *series, struct stack_tables *tables, struct json *json)
{
	struct packed_table blocks = {0}, packed = {0};

	for (guint snapshot = 0; snapshot < series->closed->len; snapshot++) {
		g_autoptr(GArray) entries = g_array_copy(series->closed->pdata[snapshot]);
		bool is_pruned = false;

		for (guint i = 0; i < entries->len; i++) {
			struct entry *entry = &g_array_index(entries, struct entry, i);
			uint32_t id = entry->node;

			entry->node = stack_tables_node(tables, id);
			is_pruned |= entry->node != id;
		}
		if (is_pruned)
			merge_entries(entries);
		pack_snapshot(&blocks, &packed, snapshot, entries);
	}
	table_finish(&blocks, json, "blocks");
	table_finish(&packed, json, "entries");
}
