/* Whether an exec can be given the sampler without harm. In any doubt it cannot. */
#pragma once

#include "heap/exec/handover.h"
#include "sampler.h"

#define EXEC_PATH_BYTES 384

struct exec_plan {
	const char *file;
	char *const *arguments, *const *environment;
	bool searches;		   /* PATH, as execvp() does */
	bool may_move;		   /* to another working directory first */
	uint64_t harmful_handlers; /* signals that must have no handler, as in thread_status.h */
};

/*
 * SAMPLING_ON with the file to exec in `path`, or why not. SAMPLING_NONE if the exec is going to
 * fail, or has a handover already.
 */
enum sampling exec_check(const struct handover *handover, const struct exec_plan *plan,
			 char path[EXEC_PATH_BYTES]);
