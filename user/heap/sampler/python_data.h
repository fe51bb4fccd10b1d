/*
 * Finds what CPython does not export, in its initialised data. That needs no symbols and no
 * offsets, and a build that is laid out in another way is simply not recognised.
 */
#pragma once

#include "heap/sampler/modules.h"
#include "heap/sampler/pymalloc.h"

#pragma GCC visibility push(hidden)

/*
 * Fills in `objects` and its places, and points `*statistics` at the place of the function behind
 * sys._debugmallocstats(). Returns HOOK_ON, or why there must be no hook.
 */
enum python_hook python_data_search(const struct module *module, struct pymalloc *found,
				    uintptr_t **statistics);

#pragma GCC visibility pop
