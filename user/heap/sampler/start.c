/* The sampler's start in a new program. */
#include <errno.h>

#include "heap/exec/thread_status.h"
#include "heap/sampler/follow.h"
#include "heap/sampler/hide.h"
#include "heap/sampler/internal.h"

static uint32_t mean_from(const char *text)
{
	uint64_t mean = text ? take_number(&text, 10) : 0;
	int shift = 0;

	if (!mean)
		return SAMPLER_DEFAULT_MEAN;
	if (*text == 'K' || *text == 'k')
		shift = 10;
	else if (*text == 'M' || *text == 'm')
		shift = 20;
	if (text[shift ? 1 : 0] || mean > (uint64_t)SAMPLER_MAX_MEAN >> shift)
		return SAMPLER_DEFAULT_MEAN;
	return mean << shift;
}

/* It runs before libc's own start, so `environ` is not set yet. */
__attribute__((constructor)) static void start(int count, char **arguments, char **environment)
{
	struct handover handover;
	int saved = errno;

	(void)count;
	(void)arguments;
	if (is_second_copy()) {
		/* The handover is for the first, which starts later. */
	} else if (take_handover(environment, &handover)) {
		sampling_start(handover.mean, handover.seed);
		follow_start(&handover);
	} else {
		sampling_start(mean_from(environment_value(environment, "RSSBLAME_HEAP_SIZE")), 0);
	}
	python_start(environment);
	next_functions();
	errno = saved;
}
