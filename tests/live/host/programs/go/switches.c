/* The C half of switches.go. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "../touch.h"

void calledBack(int depth);

/* The runtime's own thread-local word then lies far from the thread pointer. */
__thread char scratch[20000];
void *volatile held;

void fill_in_c(void)
{
	scratch[0]++;
	touch();
}

void hold_in_c(void)
{
	for (int i = 0; i < 4096; i++)
		held = memset(malloc(4096), 1, 4096);
}

void call_back(int depth)
{
	calledBack(depth);
	held = NULL;
}

static void *in_c_thread(void *result)
{
	calledBack(-1);
	return result;
}

void call_from_thread(void)
{
	pthread_t thread;

	if (!pthread_create(&thread, NULL, in_c_thread, NULL))
		pthread_join(thread, NULL);
}
