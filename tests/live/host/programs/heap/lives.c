/* The lives of blocks. Its argument names one. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rssblame.h"

#define MIB (1 << 20)
#define THREADS 8
#define EACH 200
#define TURNS 60
#define CROWD (1 << 20)

static void *blocks[CROWD];
static void *volatile kept;

static void *produce(void *first)
{
	for (int i = 0; i < EACH; i++)
		((void **)first)[i] = malloc(MIB);
	return NULL;
}

/* All but one. */
static void *consume(void *first)
{
	for (int i = 1; i < EACH; i++)
		free(((void **)first)[i]);
	return NULL;
}

static void in_threads(void *(*work)(void *))
{
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, work, &blocks[i * EACH]);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

static void threads(void)
{
	in_threads(produce);
	in_threads(consume);
}

static void in_child(void)
{
	consume(blocks);
	kept = calloc(3, MIB);
	rssblame_mark("done");
	_exit(0);
}

static void forks(void)
{
	produce(blocks);
	if (!fork())
		in_child();
	wait(NULL);
	_exit(0);
}

static void fail_to_resize(void)
{
	volatile size_t too_much = PTRDIFF_MAX;

	kept = malloc(MIB);
	kept = realloc(kept, 2 * MIB);
	if (realloc(kept, too_much) || calloc(too_much, 4))
		abort();
}

static void load_plugin(void)
{
	void (*run)(void) = dlsym(dlopen("./plugin.so", RTLD_LAZY | RTLD_LOCAL), "run_plugin");

	run();
}

static void free_in_libc(void)
{
	void (*release)(void *) = dlsym(dlopen("libc.so.6", RTLD_LAZY), "free");

	produce(blocks);
	for (int i = 1; i < EACH; i++)
		release(blocks[i]);
}

/* With a mean of 4K, as many samples as a heap of 2.5 GiB has by default. */
static void churn(void)
{
	for (int i = 0; i < 3 * CROWD; i++) {
		free(blocks[i % CROWD]);
		blocks[i % CROWD] = malloc(80);
	}
}

static void leak_amid_churn(void)
{
	for (int i = 0; i < 100000; i++) {
		kept = malloc(i % 100 ? 100 : 10000);
		free(malloc(1000));
	}
}

/* Each child has a seed of its own. */
static void leak_in_turns(void)
{
	for (int i = 0; i < TURNS; i++) {
		if (!fork()) {
			leak_amid_churn();
			rssblame_mark("done");
			_exit(0);
		}
		wait(NULL);
	}
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} lives[] = {{"threads", threads},	  {"fork", forks},
		     {"failure", fail_to_resize}, {"plugin", load_plugin},
		     {"libc", free_in_libc},	  {"churn", churn},
		     {"leak", leak_amid_churn},	  {"turns", leak_in_turns}};

	for (size_t i = 0; i < sizeof(lives) / sizeof(*lives); i++)
		if (argc > 1 && !strcmp(argv[1], lives[i].name))
			lives[i].run();
	rssblame_mark("done");
}
