/* Whether the file that an exec names, or the interpreter behind it, can take the sampler. */
#pragma once

#include "heap/exec/handover.h"
#include "sampler.h"

/*
 * SAMPLING_ON, or why not; SAMPLING_NONE if there is nothing to run, and a search of PATH would go
 * on. With `may_move`, the exec may come in another working directory.
 */
enum sampling program_check(const char *path, bool may_move, struct file_identity loader);
