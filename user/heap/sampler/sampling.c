/* Starts to sample, if every block that the sampler sees will also be freed in its sight. */
#include <errno.h>
#include <pthread.h>

#include "heap/sampler/countdown.h"
#include "heap/sampler/entries.h"

bool is_second_copy(void)
{
	struct module module = {0};

	while (module_next(&module) && !module_is_self(&module))
		if (module_is_sampler(&module))
			return true;
	return false;
}

static enum sampling take_over(void)
{
	for (int entry = ENTRY_malloc; entry <= ENTRY_free; entry++) {
		struct module first = {0};

		if (!module_next_with(&first, entry_points[entry].name))
			return SAMPLING_UNSURE;
		if (!module_is_self(&first))
			return first.map->l_prev ? SAMPLING_UNSURE : SAMPLING_STATIC;
	}
	if (!redirect_allocators() ||
	    pthread_atfork(countdown_before_fork, NULL, countdown_in_child))
		return SAMPLING_UNSURE;
	return SAMPLING_ON;
}

void sampling_start(uint32_t mean, uint64_t seed)
{
	int saved_errno = errno;

	targets_find();

	enum sampling sampling = take_over();

	countdown_start(mean, seed);
	__atomic_store_n(&sampler_state.sampling, sampling, __ATOMIC_RELEASE);
	sampler_report(SAMPLER_STATE, sampling, mean, 0);
	errno = saved_errno;
}
