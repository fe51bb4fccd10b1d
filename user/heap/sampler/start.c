/* The sampler's start in a new program. */
#include "heap/sampler/internal.h"

__attribute__((constructor)) static void start(void)
{
	sampling_start(SAMPLER_DEFAULT_MEAN, 0);
}
