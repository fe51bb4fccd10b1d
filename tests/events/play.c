/* Turns an event log into a trace. */
#include <err.h>
#include <fcntl.h>

#include "playback.h"

int main(int argc, char **argv)
{
	g_autoptr(GPtrArray) entries = NULL;
	g_autofree char *text = NULL;
	GError *error = NULL;
	int fd;

	if (argc != 3)
		errx(2, "usage: play LOG TRACE");
	fd = open(argv[2], O_WRONLY | O_CREAT | O_TRUNC, 0644);
	if (fd < 0)
		err(1, "%s", argv[2]);
	if (g_file_get_contents(argv[1], &text, NULL, &error))
		entries = log_parse(text, &error);
	if (!entries || !playback_run(&(struct playback){.entries = entries}, fd, &error))
		errx(1, "%s: %s", argv[1], error->message);
	return 0;
}
