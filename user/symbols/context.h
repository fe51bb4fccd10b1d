/* What all code maps share. */
#pragma once

#include "symbols/jit/jit_code.h"
#include "symbols/module.h"

struct symbols {
	struct symbols_sink sink;
	struct root_set roots;
	struct namer *namer;
	struct module_set *modules;
	struct jit_set jits;
	struct raw_frame frames[UNWIND_MAX_FRAMES]; /* of the stack being unwound */
};
