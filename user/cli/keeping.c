#include "cli/keeping.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <unistd.h>

#include "capture/errors.h"
#include "capture/sudo.h"
#include "cli/cli.h"
#include "cli/destination.h"
#include "cli/saver.h"
#include "serve/server.h"
#include "text/units.h"
#include "trace/segments/keeper.h"

enum { KEY_KEEP = 0x300, KEY_SAVE_OVER, KEY_LISTEN };

struct keeping {
	struct keeping_options options;
	struct server *server;
	struct segment_folder *folder;
	struct saver *saver;
	struct keeper *keeper;
	int niceness;
	_Atomic uint64_t events, lost_events, lost_stacks;
};

static const struct argp_option options[] = {
	{NULL, 0, NULL, 0, "Left running:", 4},
	{"keep", KEY_KEEP, "SIZE", 0,
	 "Make -o a folder that never holds more than SIZE, and save a page there at each OOM kill "
	 "or crash",
	 0},
	{"save-over", KEY_SAVE_OVER, "SIZE", 0,
	 "With --keep, also save one when a process first passes SIZE", 0},
	{"listen", KEY_LISTEN, "ADDR:PORT", 0,
	 "Serve /metrics and /debug/pprof/heap; :PORT is loopback only", 0},
	{0},
};

static error_t parse_option(int key, char *value, struct argp_state *state)
{
	struct keeping_options *chosen = state->input;

	switch (key) {
	case KEY_KEEP:
		chosen->size = cli_amount("--keep", value, size_parse);
		if (chosen->size < FOLDER_LEAST_SIZE)
			cli_usage_error(
				"--keep %s is too small to hold a checkpoint. Give at least "
				"%s; 500M suits a whole machine.",
				value, size_text(FOLDER_LEAST_SIZE).text);
		break;
	case KEY_SAVE_OVER:
		chosen->save_over = cli_amount("--save-over", value, size_parse);
		if (!chosen->save_over)
			cli_usage_error("--save-over must be more than 0.");
		break;
	case KEY_LISTEN:
		cli_set_once("--listen", &chosen->listen, value);
		break;
	case ARGP_KEY_END:
		if (chosen->save_over && !chosen->size)
			cli_usage_error(
				"--save-over needs --keep SIZE, whose folder takes the saves.");
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

const struct argp keeping_argp = {.options = options, .parser = parse_option};

struct keeping *keeping_create(const struct keeping_options *chosen, GError **error)
{
	struct keeping keeping = {*chosen, .niceness = getpriority(PRIO_PROCESS, 0)};

	if (chosen->listen && !(keeping.server = server_create(chosen->listen, error)))
		return NULL;
	return g_memdup2(&keeping, sizeof(keeping));
}

void keeping_destroy(struct keeping *keeping)
{
	if (!keeping)
		return;
	server_destroy(keeping->server);
	keeper_destroy(keeping->keeper);
	saver_destroy(keeping->saver);
	folder_close(keeping->folder);
	g_free(keeping);
}

/* Returns -1 with errno set. */
static int open_or_make(const struct destination *dest, const struct folder_options *chosen)
{
	bool is_new = !mkdirat(dest->folder, dest->name, 0700);
	int fd = is_new || errno == EEXIST ? openat(dest->folder, dest->name,
						    O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
					   : -1;
	/* Some file systems have no owners. */
	G_GNUC_UNUSED bool is_given =
		fd >= 0 && is_new && !fchown(fd, chosen->owner, chosen->group);

	return fd;
}

static struct segment_folder *open_folder(const char *path, uint64_t size, GError **error)
{
	struct sudo_user user;
	bool has_user = sudo_user(&user);
	struct folder_options chosen = {-1,
					path,
					size,
					has_user ? user.uid : (uid_t)-1,
					has_user ? user.gid : (gid_t)-1,
					cli_message};
	g_autofree char *bare = g_strdup(path);
	struct destination dest = {0};

	/* With its last slashes, a folder that is still to be made would be a part of the way. */
	for (size_t end = strlen(bare); end > 1 && bare[end - 1] == '/';)
		bare[--end] = '\0';
	if (destination_find(&dest, bare))
		chosen.fd = open_or_make(&dest, &chosen);
	if (chosen.fd < 0)
		recorder_fail(
			error,
			"cannot make %s the folder for --keep: %s. Choose another place with -o.",
			path,
			dest.exists && S_ISREG(dest.status.st_mode) ? "a file has that name"
								    : destination_failure(&dest));
	destination_clear(&dest);
	return chosen.fd < 0 ? NULL : folder_open(&chosen, error);
}

static void save_incident(void *saver, const struct incident *incident)
{
	saver_add(saver, incident);
}

bool keeping_start(struct keeping *keeping, struct recorder *recorder, const char *path, int fd,
		   GError **error)
{
	if (!keeping->options.size && !keeping->server)
		return true;
	if (keeping->options.size &&
	    (!(keeping->folder = open_folder(path, keeping->options.size, error)) ||
	     !(keeping->saver = saver_create(keeping->folder, error))))
		return false;
	keeping->keeper = keeper_create(
		&(struct keeper_options){keeping->folder, fd,
					 .save_over = keeping->options.save_over,
					 .on_incident = keeping->saver ? save_incident : NULL,
					 .context = keeping->saver},
		error);
	recorder_set_keeper(recorder, keeping->keeper);
	return keeping->keeper;
}

/* The server's thread was started by the one that drains the ring, and must not rank with it. */
static int take_snapshot(void *context)
{
	struct keeping *keeping = context;

	setpriority(PRIO_PROCESS, 0, keeping->niceness);
	return keeper_snapshot(keeping->keeper);
}

static struct server_counts count(void *context)
{
	struct keeping *keeping = context;
	struct saver_counts saves =
		keeping->saver ? saver_counts(keeping->saver) : (struct saver_counts){0};

	return (struct server_counts){keeping->events, keeping->lost_events, keeping->lost_stacks,
				      saves.saved, saves.skipped};
}

void keeping_serve(struct keeping *keeping, bool quiet)
{
	if (!keeping->server)
		return;
	server_start(keeping->server, &(struct server_source){keeping, take_snapshot, count});
	if (!quiet)
		cli_message("serving http://%s/metrics and /debug/pprof/heap",
			    server_address(keeping->server));
}

void keeping_note_status(struct keeping *keeping, const struct recorder_status *status)
{
	keeping->events = status->events;
	keeping->lost_events = status->lost_events;
	keeping->lost_stacks = status->lost_stacks;
}
