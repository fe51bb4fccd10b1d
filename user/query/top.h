/* Who holds memory in a running trace, and how fast that changes. It forgets what has exited. */
#pragma once

#include "query/copies.h"
#include "query/services/trends.h"

#define TOP_RATE_SECONDS 15

/* In the order of the columns. */
enum top_figure {
	TOP_RATE,     /* bytes a second, if kept up in each third of the last TOP_RATE_SECONDS */
	TOP_GROWTH,   /* bytes since the recording or the program began, whichever was later */
	TOP_RESIDENT, /* bytes, by the snapshot's measure */
	TOP_FIGURE_COUNT,
};

/* A process, one of its call sites, or one of the stacks through a call site. */
struct top_row {
	uint32_t space;
	bool is_ours; /* as its service is: here, it makes a sort faster */
	const struct trace_identity *identity;
	const struct call_site *site; /* NULL for a process */
	uint32_t stack;		      /* STACK_NONE for a process or a call site */
	int64_t figures[TOP_FIGURE_COUNT];
};

typedef struct top_snapshot {
	uint64_t time;
	struct totals totals;
	enum measure measure;
	struct copies copies;		    /* no bytes unless they are a good part of the total */
	GArray *processes, *sites, *stacks; /* struct top_row, in no order */
	GArray *services;		    /* struct service_trend: those that run, in order */
	bool has_several_services;
} TopSnapshot;

typedef struct top_model TopModel;

/* The trace may be one that is being followed. */
struct top_model *top_model_create(struct trace *trace, const struct selection *selection);
void top_model_destroy(struct top_model *model);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TopModel, top_model_destroy)

/* Plays the changes that the trace has gained. */
bool top_model_catch_up(struct top_model *model, GError **error);

/* After that: frees what has exited, in the trace too. Of the snapshots, only `shown` stays valid.
 */
void top_model_forget(struct top_model *model, const struct top_snapshot *shown);

/* It stays valid as long as the model. */
struct top_snapshot *top_snapshot_create(struct top_model *model);
void top_snapshot_destroy(struct top_snapshot *snapshot);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TopSnapshot, top_snapshot_destroy)
