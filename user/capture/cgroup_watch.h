/* Reads cgroups and the machine on a thread of its own, since one read can take milliseconds. */
#pragma once

#include <glib.h>

#include "capture/memory_figures.h"

struct watched_figures {
	char *path; /* as in /proc/PID/cgroup; empty for the machine */
	struct figures figures;
};

/* What was read together. */
typedef struct round {
	uint64_t time;
	bool is_whole;
	bool was_asked_for;
	GArray *figures; /* struct watched_figures */
} Round;

void round_destroy(struct round *round);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Round, round_destroy)

struct cgroup_watch;

/*
 * `now` sets the clock of its rounds. Without `wants_machine`, the machine is read only once its
 * memory runs short.
 */
struct cgroup_watch *cgroup_watch_create(uint64_t now, bool wants_machine);
void cgroup_watch_destroy(struct cgroup_watch *watch);

/* Follows the nearest cgroup at or above the path that has the controller, and limits above it. */
void cgroup_watch_add(struct cgroup_watch *watch, const char *path);
/* Asks for a whole round soon. Unless it is urgent, the thread first takes any rest that it owes.
 */
void cgroup_watch_ask(struct cgroup_watch *watch, bool is_urgent);
bool cgroup_watch_has_answered(struct cgroup_watch *watch);

/* The oldest round, if it is from this time or before; or NULL. It is cheap, and never waits. */
struct round *cgroup_watch_take(struct cgroup_watch *watch, uint64_t time);
