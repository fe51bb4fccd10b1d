#include "cli/output.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "cli/place.h"

struct output {
	FILE *stream;
	char *path;
	struct place place;
	char *temporary; /* beside `place` until the commit; NULL when writing in place */
};

static bool fail(const struct output *output, GError **error)
{
	GFileError code = g_file_error_from_errno(errno);

	g_set_error(error, G_FILE_ERROR, code, "cannot write %s: %s.", output->path,
		    place_failure(&output->place));
	return false;
}

static int open_file(struct output *output)
{
	struct place *place = &output->place;
	bool keeps_mode;
	int fd;

	if (!place_find(place, output->path, KEEP_LAST_LINK))
		return -1;
	/* Devices, pipes and links such as /dev/stdout are written through. */
	if (place_is_own_special(place))
		return place_find(place, output->path, FOLLOW_LAST_LINK) ? place_overwrite(place)
									 : -1;
	keeps_mode = place->exists && S_ISREG(place->status.st_mode);
	output->temporary = g_strdup_printf("%s.%08x", place->name, g_random_int());
	fd = place_create(place, output->temporary,
			  keeps_mode ? place->status.st_mode & 0666 : 0666);
	if (fd < 0)
		g_clear_pointer(&output->temporary, g_free);
	return fd;
}

struct output *output_open(const char *path, GError **error)
{
	struct output *output = g_new0(struct output, 1);
	int fd;

	if (!path || !strcmp(path, "-")) {
		output->path = g_strdup("the output");
		output->stream = stdout;
		return output;
	}
	output->path = g_strdup(path);
	fd = open_file(output);
	if (fd < 0 || !(output->stream = fdopen(fd, "w"))) {
		fail(output, error);
		output_destroy(output);
		return NULL;
	}
	return output;
}

void output_destroy(struct output *output)
{
	if (!output)
		return;
	if (output->stream && output->stream != stdout)
		fclose(output->stream);
	if (output->temporary)
		unlinkat(output->place.folder, output->temporary, 0);
	place_clear(&output->place);
	g_free(output->temporary);
	g_free(output->path);
	g_free(output);
}

FILE *output_stream(const struct output *output)
{
	return output->stream;
}

bool output_commit(struct output *output, GError **error)
{
	if (fflush(output->stream) || ferror(output->stream))
		return fail(output, error);
	if (output->stream != stdout && fclose(g_steal_pointer(&output->stream)))
		return fail(output, error);
	if (output->temporary && renameat(output->place.folder, output->temporary,
					  output->place.folder, output->place.name))
		return fail(output, error);
	g_clear_pointer(&output->temporary, g_free);
	return true;
}
