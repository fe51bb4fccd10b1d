/* Chooses the blocks to sample. */
#include "heap/sampler/internal.h"

void sampling_start(uint32_t mean, uint64_t seed)
{
	(void)seed;
	sampler_state.mean = mean;
	sampler_state.sampling = SAMPLING_ON;
	sampler_report(SAMPLER_STATE, SAMPLING_ON, mean, 0);
}
