/* Passes through many kinds of frames, of its own and of the C library, in few instructions. */
#include <alloca.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FRAME __attribute__((noinline)) static

void *volatile kept;
volatile int seen;

struct wide {
	long words[6];
};

FRAME void allocate(size_t size)
{
	kept = calloc(1, size);
	kept = realloc(kept, 2 * size);
	memset(kept, 1, size % 100);
	free(kept);
}

FRAME int compare(const void *left, const void *right)
{
	return strcmp(*(char *const *)left, *(char *const *)right);
}

FRAME void on_signal(int number)
{
	allocate(number);
}

FRAME void with_alloca(size_t size)
{
	_Alignas(64) char aligned[64];

	kept = aligned;
	snprintf(kept = alloca(size), size, "%d %s %g", seen, "text", 0.25);
	kept = NULL;
}

FRAME void with_large_frame(void)
{
	char pages[20000];

	kept = pages;
	allocate(200000);
	kept = NULL;
}

FRAME struct wide with_many_arguments(int a, int b, int c, int d, int e, int f, int g, int h)
{
	allocate(1 + a + b + c + d + e + f + g + h);
	return (struct wide){{seen, a, h}};
}

FRAME void with_switch(int choice)
{
	switch (choice) {
	case 0:
		with_alloca(100 + seen);
		break;
	case 1:
		with_large_frame();
		seen = 0;
		break;
	case 2:
		seen = (int)with_many_arguments(seen, seen, seen, seen, seen, seen, seen, seen)
			       .words[1];
		break;
	case 3:
		sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
		raise(SIGUSR1);
		break;
	case 4:
		sigaction(SIGUSR1,
			  &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_SIGINFO},
			  NULL);
		raise(SIGUSR1);
		break;
	default:
		seen = (int)strtol("0", NULL, 10);
	}
}

FRAME void at_end(void)
{
	allocate(24);
}

FRAME _Noreturn void serve(void)
{
	for (int request = 0;; request++) {
		switch (request + seen) {
		case 0:
			with_switch(seen);
			break;
		case 1:
			with_switch(seen + 1);
			kept = NULL;
			break;
		case 2:
			with_switch(seen + 2);
			seen = 0;
			break;
		case 3:
			with_switch(seen + 3);
			kept = (void *)&seen;
			break;
		case 4:
			with_switch(seen + 4);
			with_switch(seen + 5);
			break;
		default:
			exit(0);
		}
	}
}

int main(void)
{
	const char *words[] = {"pear", "fig", "apple", "plum", "date"};
	FILE *file = fopen("/dev/null", "w");

	qsort(words, 5, sizeof(words[0]), compare);
	if (!file || fprintf(file, "%s\n", words[0]) < 0 || fclose(file))
		abort();
	atexit(at_end);
	serve();
}
