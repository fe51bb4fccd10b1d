/* Reads cgroups and the machine on a thread of its own, since one read can take milliseconds. */
#pragma once

#include <glib.h>

#include "capture/memory_figures.h"

struct watched_figures {
	char *path; /* as in /proc/PID/cgroup; empty for the machine */
	struct figures figures;
};

/* What was read together. */
struct round {
	uint64_t time;
	bool is_whole;
	bool was_asked_for;
	GArray *figures; /* struct watched_figures */
};

void round_destroy(struct round *round);

struct cgroup_watch;

/*
 * It adds the cgroups of `entered` by itself. `now` sets the clock of its rounds. Without
 * `wants_machine`, the machine is read only once its memory runs short.
 */
struct cgroup_watch *cgroup_watch_create(const char *own_path, const __u64 *entered, uint64_t now,
					 bool wants_machine, bool is_unattended);
void cgroup_watch_destroy(struct cgroup_watch *watch);

/* As cgroup_path_of_id(), but it remembers those of `entered` that are gone since. */
char *cgroup_watch_path(struct cgroup_watch *watch, uint64_t id);
/* Follows the nearest cgroup at or above the path that has the controller, and limits above it. */
void cgroup_watch_add(struct cgroup_watch *watch, const char *path);
/* Before the first two, the thread takes any rest that it owes. */
enum ask { ASK_GLANCE, ASK_WHOLE, ASK_AT_ONCE };

void cgroup_watch_ask(struct cgroup_watch *watch, enum ask ask);
bool cgroup_watch_has_answered(struct cgroup_watch *watch);

/* The oldest round, if it is from this time or before; or NULL. It is cheap, and never waits. */
struct round *cgroup_watch_take(struct cgroup_watch *watch, uint64_t time);
