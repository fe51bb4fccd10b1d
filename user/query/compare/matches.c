#include "query/compare/matches.h"

#include <string.h>

#include "containers/interner.h"

/* Figures that differ by one part in so many are the same memory. */
#define LIKE_SIZES 10
#define MOST_INLINED 16 /* in one stack */

/* A function below a chain of callers. The roots are the programs. */
struct chain {
	const struct chain *callers;
	const struct function *function; /* NULL for a root */
	bool is_on[SIDE_COUNT];
	bool is_native;
};

struct match_key {
	const struct chain *chain;
	const char *leaf;
	uint64_t kind;
};

struct match_state {
	struct match *match; /* NULL where no row has the key */
	/* The matches of one side only that become this one without some of their frames. */
	GSList *longer[SIDE_COUNT];
};

struct matcher {
	const struct renames *renames;
	struct functions *functions;
	GStringChunk *names;
	struct interner *chains; /* by their callers and their function, or by a program's name */
	struct interner *states; /* by struct match_key */
};

static void match_destroy(void *pointer)
{
	struct match *match = pointer;

	for (enum side side = 0; side < SIDE_COUNT; side++)
		g_ptr_array_unref(match->rows[side]);
	g_free(match);
}

static struct chain *chain_below(struct matcher *matcher, const struct chain *callers,
				 const void *last)
{
	const void *key[] = {callers, last};
	struct chain *chain = interner_get(matcher->chains, (const void *)key, NULL);

	chain->callers = callers;
	chain->function = callers ? last : NULL;
	return chain;
}

static const struct chain *chain_of(struct matcher *matcher, enum side side,
				    const struct trace *trace, const char *comm, uint32_t stack)
{
	g_autoptr(GArray) frames = stack ? frames_of(trace, stack, NULL) : NULL;
	g_autoptr(GPtrArray) functions =
		stack ? functions_of(matcher->functions, side, frames) : NULL;
	struct chain *chain = chain_below(matcher, NULL, comm);

	for (guint i = 0; stack && i < frames->len; i++) {
		enum frame_kind kind = g_array_index(frames, struct frame, i).kind;

		if (!functions->pdata[i])
			continue;
		chain = chain_below(matcher, chain, functions->pdata[i]);
		chain->is_on[side] = true;
		chain->is_native = kind == FRAME_NATIVE || kind == FRAME_JIT;
	}
	return chain;
}

static char *leaf_of(const struct renames *renames, enum side side, enum grouping by,
		     const char *leaf)
{
	const char *tid = by == BY_THREAD ? g_strrstr(leaf, " [tid ") : NULL;
	g_autofree char *thread = tid ? g_strndup(leaf, tid - leaf) : NULL;

	if (thread)
		return g_strconcat(renamed(renames, NAME_PROGRAM, side, thread), " [tid ?]", NULL);
	if (by == BY_PROCESS)
		return g_strdup("[pid ?]");
	return g_strdup(renamed(renames, by == BY_SERVICE ? NAME_SERVICE : NAME_PATH, side, leaf));
}

static void add_row(struct matcher *matcher, enum side side, const struct report *report,
		    const struct row *row)
{
	const char *comm = g_string_chunk_insert_const(
		matcher->names, renamed(matcher->renames, NAME_PROGRAM, side, row->comm));
	g_autofree char *leaf =
		row->leaf ? leaf_of(matcher->renames, side, report->query->by, row->leaf) : NULL;
	struct match_key key = {chain_of(matcher, side, report->trace, comm, row->stack),
				leaf ? g_string_chunk_insert_const(matcher->names, leaf) : NULL,
				row->kind};
	struct match_state *state = interner_get(matcher->states, &key, NULL);

	if (!state->match) {
		state->match = g_new(struct match, 1);
		*state->match = (struct match){comm, key.leaf, row->kind,
					       .rows = {g_ptr_array_new(), g_ptr_array_new()}};
	}
	g_ptr_array_add(state->match->rows[side], (void *)row);
	state->match->before += side == SIDE_OLD ? row->bytes : 0;
	state->match->change.bytes += side == SIDE_OLD ? -row->bytes : row->bytes;
	state->match->change.variance += row->variance;
}

/* The chain without the calls that `side` never makes; NULL unless inlining could explain them. */
static const struct chain *shortened(struct matcher *matcher, const struct chain *chain,
				     enum side side, unsigned *dropped)
{
	const struct chain *callers, *same;

	if (!chain->callers || chain->is_on[side])
		return chain;
	callers = shortened(matcher, chain->callers, side, dropped);
	same = callers ? chain_below(matcher, callers, chain->function) : NULL;
	if (!same || same->is_on[side])
		return same;
	return chain->is_native && ++*dropped <= MOST_INLINED ? callers : NULL;
}

static void note_shorter(struct matcher *matcher, uint32_t id)
{
	struct match_state *state = interner_value(matcher->states, id), *shorter;
	struct match_key key = *(const struct match_key *)interner_key(matcher->states, id);
	enum side side = state->match->rows[SIDE_NEW]->len ? SIDE_NEW : SIDE_OLD;
	unsigned dropped = 0;

	key.chain = shortened(matcher, key.chain, !side, &dropped);
	if (!key.chain || !dropped)
		return;
	shorter = interner_get(matcher->states, &key, NULL);
	if (shorter->match && shorter->match->rows[!side]->len)
		shorter->longer[side] = g_slist_prepend(shorter->longer[side], state);
}

/*
 * Without debug data an inlined function leaves no frame, and a tail call never does. But a new
 * function looks the same, so stacks are joined only where that makes a difference go away.
 */
static void absorb_if_even(struct match *match, const GSList *longer)
{
	struct amount sum = {0}, rest;

	for (const GSList *at = longer; at; at = at->next) {
		const struct match *other = ((struct match_state *)at->data)->match;

		sum.bytes += other->change.bytes;
		sum.variance += other->change.variance;
	}
	rest = (struct amount){match->change.bytes + sum.bytes, 2 * sum.variance};
	if (is_noise(match->change) || ABS(rest.bytes) >= ABS(sum.bytes) ||
	    (ABS(rest.bytes) > ABS(sum.bytes) / LIKE_SIZES && !is_noise(rest)))
		return;
	match->change = (struct amount){rest.bytes, match->change.variance + sum.variance};
	match->has_others = true;
	for (const GSList *at = longer; at; at = at->next) {
		struct match_state *other = at->data;

		match->before += other->match->before;
		g_clear_pointer(&other->match, match_destroy);
	}
}

static void join_inlined(struct matcher *matcher)
{
	uint32_t count = interner_count(matcher->states);

	for (uint32_t id = 0; id < count; id++)
		note_shorter(matcher, id);
	for (uint32_t id = 0; id < count; id++) {
		struct match_state *state = interner_value(matcher->states, id);

		for (enum side side = 0; side < SIDE_COUNT; side++) {
			if (state->match && state->longer[side])
				absorb_if_even(state->match, state->longer[side]);
			g_slist_free(state->longer[side]);
		}
	}
}

GPtrArray *matches_find(const struct report *const sides[SIDE_COUNT], const struct renames *renames,
			struct functions *functions, GStringChunk *names)
{
	g_autoptr(Interner) chains = interner_create(2 * sizeof(void *), sizeof(struct chain));
	g_autoptr(Interner) states =
		interner_create(sizeof(struct match_key), sizeof(struct match_state));
	struct matcher matcher = {renames, functions, names, chains, states};
	GPtrArray *matches = g_ptr_array_new_with_free_func(match_destroy);

	for (enum side side = 0; side < SIDE_COUNT; side++) {
		const GArray *rows = sides[side]->result->rows;

		for (guint i = 0; i < rows->len; i++)
			add_row(&matcher, side, sides[side], &g_array_index(rows, struct row, i));
	}
	join_inlined(&matcher);
	for (uint32_t id = 0; id < interner_count(states); id++) {
		const struct match_state *state = interner_value(states, id);

		if (state->match)
			g_ptr_array_add(matches, state->match);
	}
	return matches;
}
