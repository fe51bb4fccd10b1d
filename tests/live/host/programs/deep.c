/* Touches memory at the end of a stack that is deep in the way that its argument names. */
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "touch.h"

static size_t frame_size = PATH_MAX;
static int frame_count;

FRAME void fill(void)
{
	touch();
}

FRAME void handler(int signal)
{
	(void)signal;
	fill();
}

FRAME void interrupted(void)
{
	sigaltstack(&(stack_t){.ss_sp = fresh_memory(), .ss_size = TOUCHED}, NULL);
	sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK},
		  NULL);
	raise(SIGUSR1);
}

FRAME void descend(int depth, void (*leaf)(void))
{
	volatile char path[frame_size];

	path[0] = 0;
	if (depth > 1)
		descend(depth - 1, leaf);
	else
		leaf();
	path[1] = path[0];
}

FRAME void *in_thread(void *result)
{
	descend(frame_count, fill);
	return result;
}

/* Usage: deep FRAMES [BYTES_OF_EACH] */
int main(int argc, char **argv)
{
	pthread_t thread;

	frame_count = (int)strtol(argv[1], NULL, 10);
	if (argc > 2)
		frame_size = strtoul(argv[2], NULL, 10);
	descend(frame_count, fill);
	descend(frame_count, interrupted);
	return pthread_create(&thread, NULL, in_thread, NULL) || pthread_join(thread, NULL);
}
