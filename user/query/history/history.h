/* What happened to the selected processes' memory, an entry for each call or run of faults. */
#pragma once

#include "query/replay/replay.h"

/* What an entry did to the watched address, or to its page after a move. */
enum effect {
	EFFECT_RELEASED,
	EFFECT_UNMAPPED,
	EFFECT_MAPPED,
	EFFECT_INHERITED,
	EFFECT_MOVED,
	EFFECT_PROTECTED,
	EFFECT_NAMED,
	EFFECT_TOUCHED,
	EFFECT_COPIED,
	EFFECT_LAZILY_FREED,
	EFFECT_SWAPPED_OUT,
	EFFECT_SWAPPED_IN,
	EFFECT_COUNT,
};

extern const char *const effect_names[EFFECT_COUNT];

/* What one or several changes did. */
struct impact {
	int64_t rss_change;	       /* bytes */
	unsigned effects;	       /* a bit for each enum effect */
	uint64_t moved_from, moved_to; /* with EFFECT_MOVED: the watched byte's addresses */
};

struct history_entry {
	/*
	 * A call, a change that no call made, or the first of a run. For a run, the range reaches
	 * from its lowest to its highest page, and the stack is what all of its stacks begin with.
	 */
	struct change change;
	const struct trace_identity *identity; /* NULL for a loss, or a mark from the shell */
	uint64_t last_time;		       /* of a run's last change */
	int64_t bytes;			       /* the size of the changes' ranges or amounts */
	const char *region;		       /* its name; NULL where none applies */
	struct impact impact;
};

struct history_query {
	struct instant from, to;
	bool watches_address;
	uint64_t address;
	/* The filters. Marks, OOM kills, crashes and losses pass them all. */
	uint64_t min_size; /* of an entry's range or pages, or of its change in RSS */
	GPtrArray *names;  /* of calls and types; NULL for all */
};

/* What the filters took out. */
struct left_out {
	uint64_t entries;
	struct impact impact;
};

static inline bool history_is_filtered(const struct history_query *query)
{
	return query->min_size || query->names;
}

typedef void history_visitor(void *context, const struct history_entry *entry);

/* Visits the entries in the order of their times, in bounded memory. */
bool history_visit(struct trace *trace, const struct selection *selection,
		   const struct history_query *query, history_visitor *visit, void *context,
		   struct left_out *left_out, GError **error);

static inline bool moves_through_swap(const struct change *change)
{
	return (change->type == CHANGE_FILL || change->type == CHANGE_DROP) &&
	       (change->flags & PAGES_SWAPPED);
}

/* "call", "fault", "exit" and so on; NULL for a change that makes no entry. */
const char *history_entry_type(const struct change *change);
/* The names of all calls and types. The caller frees the array. */
GPtrArray *history_names(void);
