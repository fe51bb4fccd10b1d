#include "cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct output {
	FILE *stream;
	char *path;
	char *temporary; /* renamed to `path` by the commit; NULL when writing in place */
};

static bool fail(const char *path, GError **error)
{
	int cause = errno;

	g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(cause), "cannot write %s: %s.",
		    path, g_strerror(cause));
	return false;
}

static bool id_from_environment(const char *name, guint64 *id)
{
	const char *text = g_getenv(name);

	return text && g_ascii_string_to_unsigned(text, 10, 0, G_MAXUINT32 - 1, id, NULL);
}

void give_to_sudo_user(int fd)
{
	guint64 uid, gid;

	if (geteuid() || !id_from_environment("SUDO_UID", &uid) ||
	    !id_from_environment("SUDO_GID", &gid))
		return;
	/* Some file systems have no owners. The file is still good there. */
	if (fchown(fd, uid, gid))
		g_debug("cannot give the file to user %u: %s", (unsigned)uid, g_strerror(errno));
}

/* Devices, pipes and links such as /dev/stdout are written through, unless a stranger made them. */
static bool is_written_in_place(const struct stat *status)
{
	return !S_ISREG(status->st_mode) && (status->st_uid == geteuid() || status->st_uid == 0);
}

static int open_file(struct output *output)
{
	struct stat status;
	bool exists = !lstat(output->path, &status);
	int fd;

	if (exists && is_written_in_place(&status))
		return open(output->path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
	output->temporary = g_strconcat(output->path, ".XXXXXX", NULL);
	fd = g_mkstemp_full(output->temporary, O_WRONLY | O_CLOEXEC,
			    exists && S_ISREG(status.st_mode) ? (int)(status.st_mode & 0666)
							      : 0666);
	if (fd < 0)
		g_clear_pointer(&output->temporary, g_free);
	else
		give_to_sudo_user(fd);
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
		fail(path, error);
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
		unlink(output->temporary);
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
		return fail(output->path, error);
	if (output->stream != stdout && fclose(g_steal_pointer(&output->stream)))
		return fail(output->path, error);
	if (output->temporary && rename(output->temporary, output->path))
		return fail(output->path, error);
	g_clear_pointer(&output->temporary, g_free);
	return true;
}
