/*
 * `serve_trace ADDRESS FILE MILLISECONDS` stands for a recorder whose every snapshot is that file,
 * and takes that long. It prints its address, and ends with its input. Its events are its
 * snapshots.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "serve/server.h"

struct source {
	const char *path;
	unsigned long milliseconds;
	uint64_t snapshots;
};

static int open_snapshot(void *context)
{
	struct source *source = context;

	source->snapshots++;
	g_usleep(source->milliseconds * 1000);
	return open(source->path, O_RDONLY | O_CLOEXEC);
}

static struct server_counts count(void *context)
{
	return (struct server_counts){((struct source *)context)->snapshots, 11, 12, 13, 14};
}

int main(int argc, char **argv)
{
	g_autoptr(GError) error = NULL;
	struct server *server;
	struct source source;

	g_assert_true(argc == 4);
	source = (struct source){argv[2], .milliseconds = strtoul(argv[3], NULL, 10)};
	server = server_create(argv[1], &error);
	if (!server) {
		fprintf(stderr, "%s\n", error->message);
		return 1;
	}
	server_start(server, &(struct server_source){&source, open_snapshot, count});
	puts(server_address(server));
	fflush(stdout);
	getchar();
	server_destroy(server);
	return 0;
}
