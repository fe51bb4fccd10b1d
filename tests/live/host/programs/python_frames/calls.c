/* An extension that calls back into Python. */
#include <pthread.h>

typedef int callback(void);

int outer_in_c(callback *call);
int inner_in_c(callback *call);
int in_own_thread(callback *call);

int outer_in_c(callback *call)
{
	return call() + 1;
}

int inner_in_c(callback *call)
{
	return call() + 2;
}

static void *start_in_c(void *call)
{
	((callback *)call)();
	return NULL;
}

int in_own_thread(callback *call)
{
	pthread_t thread;

	return pthread_create(&thread, NULL, start_in_c, (void *)call) ||
	       pthread_join(thread, NULL);
}
