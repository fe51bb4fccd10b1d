#include "report/page/books.h"

#include <string.h>

#include "report/encode/interner.h"
#include "report/page/accounts.h"
#include "report/page/stops.h"
#include "report/page/table.h"
#include "trace/id_table.h"

/* Each stop needs one of the replay's windows, and forks get the rest. */
#define MOST_FORK_WINDOWS (LAST_WINDOW - MOST_STOPS)

/* What a new cell costs, in the steps of trace_limits. */
#define CELL_STEPS 16

/* The page works out `growth` and `retained` from the entries of `resident`. */
static const enum metric booked_metrics[] = {METRIC_RESIDENT, METRIC_FAULTED, METRIC_RELEASED,
					     METRIC_COPIED, METRIC_VIRTUAL};

/* What tells blamed bytes apart, before the costly search for their account. An identity has one
 * space for life, so a cell has too. */
struct cell_key {
	const struct trace_identity *identity;
	const char *region;
	uint32_t stack, tid, born;
	uint8_t metric, by, kind, inherited;
};

struct cell {
	uint32_t account, born;
	enum metric metric;
	bool is_pending, is_held;
	int64_t bytes, bytes_at_stop;
};

struct entry {
	uint32_t stop, account, born;
	int64_t bytes;
};

/* The way of one metric and grouping into the books. Neighbouring pages tend to share a cell. */
struct channel {
	struct books *books;
	struct blamer blamer;
	struct cell_key key;
	uint32_t cell;
};

struct books {
	struct trace *trace;
	struct replay *replay;
	struct stack_tree *tree;
	struct accounts *accounts;
	bool has_filter, is_over_limits, has_blurred_forks;
	struct channel channels[METRIC_COUNT][BY_COUNT];
	struct interner *cell_keys;
	GArray *cells, *pending;
	GHashTable *held;   /* held_key() to an array of the cells that were added to */
	GHashTable *births; /* a forked space's id to its first window */
	GArray *stop_of_window;
	GArray *entries[METRIC_COUNT];
	uint32_t stop;
	/* Of the holding that is being blamed. */
	const struct trace_identity *identity;
	uint32_t born;
	bool inherited;
};

static struct cell *cell_at(const struct books *books, uint32_t index)
{
	return &g_array_index(books->cells, struct cell, index);
}

static void book(struct books *books, uint32_t index, int64_t bytes)
{
	struct cell *cell = cell_at(books, index);

	if (!cell->is_pending)
		g_array_append_val(books->pending, index);
	cell->is_pending = true;
	cell->bytes += bytes;
}

static void choose_cell(struct channel *channel, const struct cell_key *key,
			const struct blame *blame)
{
	struct books *books = channel->books;
	bool is_new;

	channel->key = *key;
	channel->cell = intern(books->cell_keys, key, &is_new);
	if (is_new) {
		struct cell cell = {
			.account = accounts_find(books->accounts, key->by, key->identity, blame,
						 key->inherited),
			.born = key->born,
			.metric = key->metric,
		};

		g_array_append_val(books->cells, cell);
		books->is_over_limits = !trace_spend(books->trace, CELL_STEPS);
	}
}

static uint64_t held_key(enum metric metric, uint32_t space)
{
	return (uint64_t)space * METRIC_COUNT + metric;
}

static void hold(struct books *books, uint32_t index, uint32_t space)
{
	struct cell *cell = cell_at(books, index);
	GArray *held;

	if (cell->is_held || (cell->metric != METRIC_RESIDENT && cell->metric != METRIC_VIRTUAL))
		return;
	held = id_table_get(books->held, held_key(cell->metric, space));
	if (!held) {
		held = g_array_new(FALSE, FALSE, sizeof(index));
		g_hash_table_insert(books->held, id_key(held_key(cell->metric, space)), held);
	}
	g_array_append_val(held, index);
	cell->is_held = true;
}

static void add_blame(void *context, const struct space *space, const struct blame *blame)
{
	struct channel *channel = context;
	struct books *books = channel->books;
	struct cell_key key = {
		.identity = books->identity,
		.region = blame->region,
		.stack = blame->stack,
		.tid = blame->tid,
		.born = books->born,
		.metric = channel->key.metric,
		.by = channel->key.by,
		.kind = blame->kind,
		.inherited = books->inherited,
	};

	/* Once for all groupings: this one splits pages by region, and so has the most parts. */
	if (key.by == BY_MAP)
		replay_charge(books->replay, 1);
	/* Past the limits the replay's next step fails, and no page is written. */
	if (books->is_over_limits)
		return;
	/* Where nothing needs the stack, one cell does for all. */
	if (!books->has_filter && !grouping_shows_stacks(key.by) && key.stack >= STACK_FIRST_FREE)
		key.stack = STACK_NONE;
	if (memcmp(&key, &channel->key, sizeof(key)) != 0)
		choose_cell(channel, &key, blame);
	hold(books, channel->cell, space->id);
	book(books, channel->cell, blame->bytes);
}

struct books *books_create(const struct report *report, struct replay *replay,
			   const struct roster *roster, struct stack_tree *tree)
{
	struct books *books = g_new(struct books, 1);

	*books = (struct books){
		.trace = report->trace,
		.replay = replay,
		.tree = tree,
		.accounts = accounts_create(report, roster, tree),
		.has_filter = report->query->filter,
		.cell_keys = interner_create(sizeof(struct cell_key)),
		.cells = g_array_new(FALSE, FALSE, sizeof(struct cell)),
		.pending = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
		.held = id_table_create((GDestroyNotify)g_array_unref),
		.births = id_table_create(NULL),
		.stop_of_window = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
	};
	g_array_append_val(books->stop_of_window, books->stop);
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
		books->entries[metric] = g_array_new(FALSE, FALSE, sizeof(struct entry));
		for (enum grouping by = 0; by < BY_COUNT; by++) {
			struct channel *channel = &books->channels[metric][by];

			channel->books = books;
			channel->blamer = (struct blamer){report->trace, by, add_blame, channel};
			channel->key = (struct cell_key){.metric = metric, .by = by};
		}
	}
	return books;
}

void books_destroy(struct books *books)
{
	if (!books)
		return;
	accounts_destroy(books->accounts);
	interner_destroy(books->cell_keys);
	g_array_unref(books->cells);
	g_array_unref(books->pending);
	g_hash_table_unref(books->held);
	g_hash_table_unref(books->births);
	g_array_unref(books->stop_of_window);
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
		g_array_unref(books->entries[metric]);
	g_free(books);
}

static void open_window(struct books *books)
{
	replay_open_window(books->replay);
	g_array_append_val(books->stop_of_window, books->stop);
}

void books_note_fork(struct books *books, uint32_t space)
{
	if (books->stop_of_window->len - books->stop <= MOST_FORK_WINDOWS)
		open_window(books);
	else
		books->has_blurred_forks = true;
	g_hash_table_insert(books->births, id_key(space), id_key(books->stop_of_window->len - 1));
}

bool books_have_blurred_forks(const struct books *books)
{
	return books->has_blurred_forks;
}

void books_forget_fork(struct books *books, uint32_t space)
{
	g_hash_table_remove(books->births, id_key(space));
}

const struct trace_identity *books_holder(struct books *books, const struct space *space)
{
	return accounts_last_identity(books->accounts, space->identity);
}

void books_add_pages(struct books *books, enum metric metric, const struct space *space,
		     const struct holding *holding)
{
	uint32_t window = metric == METRIC_RESIDENT ? holding->owner.window : 0;

	books->identity = books_holder(books, space);
	books->born = g_array_index(books->stop_of_window, uint32_t, window);
	books->inherited =
		window && window < GPOINTER_TO_UINT(id_table_get(books->births, space->id));
	for (enum grouping by = 0; by < BY_COUNT; by++)
		blame_holding(&books->channels[metric][by].blamer, space, holding);
}

void books_add_regions(struct books *books, const struct space *space)
{
	books->identity = books_holder(books, space);
	books->born = 0;
	books->inherited = false;
	for (enum grouping by = 0; by < BY_COUNT; by++)
		blame_regions(&books->channels[METRIC_VIRTUAL][by].blamer, space);
}

void books_clear(struct books *books, enum metric metric, uint32_t space)
{
	const GArray *held = id_table_get(books->held, held_key(metric, space));

	for (guint i = 0; held && i < held->len; i++) {
		uint32_t index = g_array_index(held, uint32_t, i);

		book(books, index, -cell_at(books, index)->bytes);
		cell_at(books, index)->is_held = false;
	}
	g_hash_table_remove(books->held, id_key(held_key(metric, space)));
}

void books_close_stop(struct books *books)
{
	for (guint i = 0; i < books->pending->len; i++) {
		struct cell *cell = cell_at(books, g_array_index(books->pending, uint32_t, i));
		struct entry entry = {books->stop, cell->account, cell->born,
				      cell->bytes - cell->bytes_at_stop};
		/* Address space comes cheap, and should not push resident pages out of the tree. */
		uint64_t weight = ABS(entry.bytes) / (cell->metric == METRIC_VIRTUAL ? 64 : 1);

		if (entry.bytes && entry.account != NO_ACCOUNT) {
			g_array_append_val(books->entries[cell->metric], entry);
			stack_tree_weigh(books->tree,
					 accounts_get(books->accounts, entry.account)->node,
					 weight);
		}
		cell->bytes_at_stop = cell->bytes;
		cell->is_pending = false;
	}
	g_array_set_size(books->pending, 0);
	books->stop++;
	open_window(books);
}

uint64_t books_entry_count(const struct books *books)
{
	uint64_t count = 0;

	for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
		count += books->entries[metric]->len;
	return count;
}

static int compare_entries(const void *one, const void *other)
{
	const struct entry *a = one, *b = other;

	if (a->stop != b->stop)
		return (int)a->stop - (int)b->stop;
	return a->account != b->account ? (int)a->account - (int)b->account
					: (int)a->born - (int)b->born;
}

static void write_entries(const GArray *source, const uint32_t *numbers, struct json *json,
			  const char *key)
{
	g_autoptr(GArray) copy = g_array_copy((GArray *)source);
	struct entry *entries = (struct entry *)copy->data;
	struct table table = {0};

	for (guint i = 0; i < copy->len; i++)
		entries[i].account = numbers[entries[i].account];
	g_array_sort(copy, compare_entries);
	for (guint i = 0; i < copy->len; i++) {
		const struct entry *entry = &entries[i];

		if (i + 1 < copy->len && !compare_entries(entry, entry + 1))
			entries[i + 1].bytes += entry->bytes;
		else if (entry->bytes)
			TABLE_ADD(&table, entry->stop, entry->account, entry->born,
				  entry->bytes / (int64_t)PAGE_BYTES);
	}
	table_finish(&table, json, key);
}

void books_write(const struct books *books, struct pruned_tree *pruned, struct json *json)
{
	g_autofree uint32_t *numbers = accounts_write(books->accounts, pruned, json);

	for (size_t i = 0; i < G_N_ELEMENTS(booked_metrics); i++)
		write_entries(books->entries[booked_metrics[i]], numbers, json,
			      metric_names[booked_metrics[i]]);
}
