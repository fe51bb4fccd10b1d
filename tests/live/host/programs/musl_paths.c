/* Has the C library touch memory, or call back into code that does. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "touch.h"

void *volatile kept;

FRAME void by_memcpy(void)
{
	memcpy(fresh_memory(), fresh_memory(), TOUCHED);
}

FRAME void by_calloc(void)
{
	for (int i = 0; i < TOUCHED / 200; i++)
		kept = calloc(1, 250);
}

FRAME void by_realloc(void)
{
	for (int i = 0; i < TOUCHED / 200; i++)
		kept = realloc(malloc(20), 250);
}

FRAME void by_stdio(void)
{
	fprintf(fmemopen(fresh_memory(), TOUCHED, "w"), "%*d", TOUCHED - 1, 0);
}

FRAME int compare(const void *left, const void *right)
{
	touch();
	return left < right;
}

FRAME void by_qsort(void)
{
	qsort((int[]){2, 1}, 2, sizeof(int), compare);
}

FRAME void *in_thread(void *result)
{
	by_memcpy();
	pthread_exit(result);
}

FRAME void at_end(void)
{
	touch();
}

int main(void)
{
	pthread_t thread;

	by_memcpy();
	by_calloc();
	by_realloc();
	by_stdio();
	by_qsort();
	free(kept);
	atexit(at_end);
	exit(pthread_create(&thread, NULL, in_thread, NULL) || pthread_join(thread, NULL));
}
