/* Leaves a new program the environment that it would have had without the sampler. */
#pragma once

#include "heap/exec/handover.h"

/* Reads our entries and removes them. False if there are none. */
bool take_handover(char **environment, struct handover *handover);
