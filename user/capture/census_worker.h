/* Has a process without privileges count another's heap. */
#pragma once

#include <sys/types.h>

#include "heap/census/census.h"
#include "symbols/sandbox/sandbox.h"

struct sandbox census_sandbox_open(void);

/* The process's folder in /proc, which stays that process's whoever gets its PID; or -1. */
int census_open_process(pid_t pid);
/* Its oldest thread that still has the memory, or 0. The main thread may have ended. */
pid_t census_live_thread(int process);
/* The file that it has mapped there, or -1. A uprobe cannot take a guarded one. */
int census_open_mapped(int process, uint64_t start, uint64_t end, bool is_guarded);

/*
 * Waits for the count; any failure is its `refusal`. `result` gets the worker's whole answer, and
 * `progress` may be NULL. Times count from `epoch`, on GLib's clock.
 */
struct census *census_run(struct sandbox *sandbox, int process, int64_t epoch,
			  const struct census_progress *progress, struct census_result *result);
