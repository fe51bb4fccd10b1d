/*
 * What `make demo` traces: a toy server with a leak. The index is large and stays the same,
 * rendering gives its memory back, and only the sessions grow.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "rssblame.h"

#define REQUESTS 400
#define INDEX_BYTES (16 << 20)
#define PAGE_BYTES (256 << 10)

struct session {
	struct session *next;
	char history[100 << 10];
};

static struct session *sessions;

static void *allocate(size_t size)
{
	void *block = malloc(size);

	if (!block)
		err(EXIT_FAILURE, "malloc");
	return block;
}

static char *load_index(void)
{
	return memset(allocate(INDEX_BYTES), 'i', INDEX_BYTES);
}

/* The leak: nothing ever expires a session. */
static void remember_session(int user)
{
	struct session *session = allocate(sizeof(*session));

	memset(session->history, user, sizeof(session->history));
	session->next = sessions;
	sessions = session;
}

static void render_page(const char *index)
{
	char *page =
		mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (page == MAP_FAILED)
		err(EXIT_FAILURE, "mmap");
	memcpy(page, index, PAGE_BYTES);
	munmap(page, PAGE_BYTES);
}

static void handle_request(const char *index, int user)
{
	remember_session(user);
	render_page(index);
}

int main(void)
{
	char *index = load_index();

	rssblame_mark("ready");
	for (int user = 0; user < REQUESTS; user++) {
		handle_request(index, user);
		usleep(2000);
	}
	rssblame_mark("served");
	printf("Served %d requests.\n", REQUESTS);
	free(index);
	return EXIT_SUCCESS;
}
