/* The readings of cgroups, and of the machine, each with what the traced processes held then. */
#pragma once

#include "query/replay/replay.h"
#include "trace/figures.h"

struct cgroup_reading {
	struct instant at;
	int64_t figures[FIGURE_COUNT];
	/* Of all traced processes in it or below it, selected or not. A shared page counts once. */
	int64_t traced[KIND_COUNT], traced_swap;
	uint32_t processes, selected;	      /* how many those are */
	const struct trace_identity *largest; /* by anonymous and shared memory; or NULL */
	int64_t largest_bytes;
	/* The lowest limit of it and its ancestors, and whose that is; or NO_LIMIT and NULL. */
	int64_t limit;
	const struct cgroup_history *limiter;
};

struct cgroup_history {
	const char *path; /* untrusted; "" for the machine, or UNSEEN_CGROUP */
	GArray *readings; /* struct cgroup_reading, in order: each holds until the next */
	const struct cgroup_history *parent; /* may have no readings; NULL for the machine */
	bool is_wanted;			     /* by name: as the target, or by the selection */
	bool is_home; /* that, or the nearest to a selected process that has readings */
};

struct oom_kill {
	const struct trace_event *event;
	enum reading_cause cause; /* one of the three kinds of kill */
	/* The cgroup whose limit was hit, or the machine; NULL if the trace has no figures of it.
	 */
	const struct cgroup_history *cgroup;
	struct cgroup_reading reading; /* of that, at the kill; the machine's is earlier */
	int64_t victim_bytes;	       /* its anonymous and shared memory */
};

struct cgroups {
	const struct trace *trace;
	/* struct cgroup_history, with readings: those that a selected process was in or below. */
	GPtrArray *all;
	/* The home that tells most about the selected processes; or NULL. */
	const struct cgroup_history *main;
	const struct cgroup_history *machine; /* NULL if it was not read */
	GArray *kills;			      /* struct oom_kill: of the selected processes */
};

/*
 * Joins a replay that is at its start, and which owns the outcome. `wanted` is the path of the
 * cgroup that was asked for, as typed, or NULL.
 */
const struct cgroups *cgroups_observe(struct replay *replay, const struct selection *selection,
				      const char *wanted);

static inline const struct cgroup_reading *reading_at(const struct cgroup_history *history,
						      guint index)
{
	return &g_array_index(history->readings, struct cgroup_reading, index);
}

/* How many lie at or before a time. */
guint readings_up_to(const struct cgroup_history *history, uint64_t time);
/* The last reading at or before a time; NULL if there is none, or the cgroup was gone. */
const struct cgroup_reading *reading_before(const struct cgroup_history *history, uint64_t time);
/* The same, or the next reading if that is likely to be closer to how things stood. */
const struct cgroup_reading *reading_near(const struct cgroup_history *history, uint64_t time);
