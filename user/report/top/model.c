#include "report/top/model.h"

#include "report/text/units.h"
#include "trace/id_table.h"

/* The whole seconds of the rate's window, and the one in progress. */
enum { BUCKETS = TOP_RATE_SECONDS + 1 };

/* What one stack holds in one address space. */
struct account {
	int64_t resident, growth;
	int64_t gains[BUCKETS]; /* by second, in a ring that ends at `second` */
	uint64_t second;
	struct frame site; /* its name is NULL until it is first shown */
};

struct top_model {
	const struct trace *trace;
	struct replay *replay;
	GHashTable *spaces; /* by id: a table of struct account by stack */
};

static void *table_get(GHashTable *table, uint32_t key, void *(*create)(void))
{
	void *value = id_table_get(table, key);

	if (!value) {
		value = create();
		g_hash_table_insert(table, id_key(key), value);
	}
	return value;
}

static void *create_accounts(void)
{
	return id_table_create(g_free);
}

static void *create_account(void)
{
	return g_new0(struct account, 1);
}

static void turn_ring(struct account *account, uint64_t time)
{
	uint64_t second = time / NS_PER_SECOND;

	for (uint64_t i = 1; i <= MIN(second - account->second, BUCKETS); i++)
		account->gains[(account->second + i) % BUCKETS] = 0;
	account->second = second;
}

/* A baseline starts as unplaced pages, which are taken back as their addresses are found. */
static bool is_baseline(const struct change *change)
{
	return !change->time || change->flags & PAGES_BASELINE ||
	       (change->type == CHANGE_UNPLACED && change->stack == STACK_BEFORE_TRACING);
}

static void book(void *context, const struct space *space, const struct change *change,
		 enum delta_cause cause, const struct holding *delta)
{
	struct top_model *model = context;
	GHashTable *accounts = table_get(model->spaces, space->id, create_accounts);
	struct account *account = table_get(accounts, delta->owner.stack, create_account);

	account->resident += delta->bytes;
	/* Neither what a child inherits nor what was there before tracing is growth. */
	if (cause == DELTA_ENTERED || cause == DELTA_LEFT || is_baseline(change))
		return;
	turn_ring(account, change->time);
	account->gains[account->second % BUCKETS] += delta->bytes;
	account->growth += delta->bytes;
}

struct top_model *top_model_create(struct trace *trace, const struct selection *selection)
{
	struct top_model *model = g_new(struct top_model, 1);

	model->trace = trace;
	model->replay = replay_create(trace, selection, 0);
	model->spaces = id_table_create((GDestroyNotify)g_hash_table_unref);
	replay_observe(model->replay, book, model);
	return model;
}

void top_model_destroy(struct top_model *model)
{
	if (!model)
		return;
	replay_destroy(model->replay);
	g_hash_table_unref(model->spaces);
	g_free(model);
}

bool top_model_catch_up(struct top_model *model, GError **error)
{
	const struct change *change;
	GError *failure = NULL;

	while ((change = replay_step(model->replay, &failure)))
		if (change->type == CHANGE_SPACE_END)
			g_hash_table_remove(model->spaces, id_key(change->space));
	if (failure)
		g_propagate_error(error, failure);
	return !failure;
}

static int64_t rate_of(struct account *account, uint64_t now)
{
	uint64_t window = MIN(now, TOP_RATE_SECONDS * NS_PER_SECOND + now % NS_PER_SECOND);
	int64_t gain = 0;

	turn_ring(account, now);
	for (int i = 0; i < BUCKETS; i++)
		gain += account->gains[i];
	return (int64_t)((double)gain * NS_PER_SECOND / (double)MAX(window, NS_PER_SECOND));
}

/* Names arrive later than the stacks that use them. */
static struct frame site_of(const struct trace *trace, uint32_t stack, struct account *account)
{
	if (!account->site.name ||
	    account->site.has_symbol != trace_location(trace, account->site.location).has_symbol) {
		g_autoptr(GArray) frames = frames_of(trace, stack, NULL);

		account->site = g_array_index(frames, struct frame, frames_call_site(frames));
	}
	return account->site;
}

static void add_figures(struct top_row *sum, const struct top_row *row)
{
	for (int figure = 0; figure < TOP_FIGURE_COUNT; figure++)
		sum->figures[figure] += row->figures[figure];
}

static void add_space(struct top_model *model, struct top_snapshot *snapshot,
		      const struct space *space)
{
	struct top_row process = {.space = space->id, .identity = space->identity};
	GHashTableIter iterator;
	void *stack, *value;

	g_hash_table_iter_init(&iterator, table_get(model->spaces, space->id, create_accounts));
	while (g_hash_table_iter_next(&iterator, &stack, &value)) {
		struct account *account = value;
		struct top_row row = {
			.space = space->id,
			.identity = space->identity,
			.stack = GPOINTER_TO_UINT(stack),
			.figures = {rate_of(account, snapshot->time), account->growth,
				    account->resident},
		};

		if (!row.figures[TOP_RATE] && !account->growth && !account->resident) {
			g_hash_table_iter_remove(&iterator);
			continue;
		}
		row.site = site_of(model->trace, row.stack, account);
		g_array_append_val(snapshot->stacks, row);
		add_figures(&process, &row);
	}
	g_array_append_val(snapshot->processes, process);
}

bool top_rows_share_site(const struct top_row *one, const struct top_row *other)
{
	return one->space == other->space && one->site.line == other->site.line &&
	       !g_strcmp0(one->site.name, other->site.name) &&
	       !g_strcmp0(one->site.file, other->site.file);
}

static guint hash_site(const void *pointer)
{
	const struct top_row *row = pointer;

	return (g_str_hash(row->site.name) * 31 + row->site.line) * 31 + row->space;
}

static gboolean equal_sites(const void *one, const void *other)
{
	return top_rows_share_site(one, other);
}

static void sum_sites(struct top_snapshot *snapshot)
{
	g_autoptr(GHashTable) indices = g_hash_table_new(hash_site, equal_sites);

	for (guint i = 0; i < snapshot->stacks->len; i++) {
		struct top_row *row = &g_array_index(snapshot->stacks, struct top_row, i);
		void *index;

		if (!g_hash_table_lookup_extended(indices, row, NULL, &index)) {
			struct top_row site = {
				row->space, row->identity, row->site, STACK_NONE, {0}};

			index = id_key(snapshot->sites->len);
			g_hash_table_insert(indices, row, index);
			g_array_append_val(snapshot->sites, site);
		}
		add_figures(
			&g_array_index(snapshot->sites, struct top_row, GPOINTER_TO_UINT(index)),
			row);
	}
}

struct top_snapshot *top_snapshot_create(struct top_model *model)
{
	g_autoptr(GPtrArray) spaces = replay_spaces(model->replay);
	struct top_snapshot *snapshot = g_new(struct top_snapshot, 1);

	*snapshot = (struct top_snapshot){
		.time = replay_instant(model->replay).time,
		.totals = *replay_totals(model->replay),
		.processes = g_array_new(FALSE, FALSE, sizeof(struct top_row)),
		.sites = g_array_new(FALSE, FALSE, sizeof(struct top_row)),
		.stacks = g_array_new(FALSE, FALSE, sizeof(struct top_row)),
	};
	for (guint i = 0; i < spaces->len; i++)
		add_space(model, snapshot, spaces->pdata[i]);
	sum_sites(snapshot);
	return snapshot;
}

void top_snapshot_destroy(struct top_snapshot *snapshot)
{
	if (!snapshot)
		return;
	g_array_unref(snapshot->processes);
	g_array_unref(snapshot->sites);
	g_array_unref(snapshot->stacks);
	g_free(snapshot);
}
