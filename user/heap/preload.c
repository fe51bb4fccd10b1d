#include "heap/preload.h"

#include <glib.h>
#include <sys/resource.h>

#include "arch.h"
#include "heap/exec/files.h"
#include "heap/exec/thread_status.h"
#include "heap/folder.h"

#define LINGER G_USEC_PER_SEC
#define LIBRARY_MODE 0644

/* The assembler finds the file in the build directory. */
__asm__(".pushsection .rodata\n"
	"library_start: .incbin \"embedded/" SAMPLER_FILE "\"\n"
	"library_end:\n"
	".popsection");
extern const char library_start[] G_GNUC_INTERNAL, library_end[] G_GNUC_INTERNAL;

/* A disk first: in memory, the library's pages would count as the program's shared memory. */
static const char *const places[] = {"/var/tmp", "/tmp", "/run", "/dev/shm"};

struct preload {
	struct handover handover;
	struct folder *folder;
	/* Taken at the start and removed at the end, so that they linger too. */
	GPtrArray *abandoned;
	int fd;
	int64_t needed_until;
};

static bool write_library(const struct folder *folder)
{
	ssize_t size = (uintptr_t)library_end - (uintptr_t)library_start;
	struct rlimit limit;
	bool written;
	int fd;

	if (getrlimit(RLIMIT_FSIZE, &limit) || limit.rlim_cur < (rlim_t)size)
		return false;
	fd = openat(folder->fd, SAMPLER_FILE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0);
	if (fd < 0)
		return false;
	written = write(fd, library_start, size) == size && !fchmod(fd, LIBRARY_MODE);
	return !close(fd) && written;
}

/* The place may forbid exec, and a static rssblame may have been built with a newer libc. */
static bool loader_accepts(const char *path)
{
	const char *arguments[] = {ARCH_GLIBC_LOADER, "--list", path, NULL};
	g_autofree char *complaints = NULL;
	int status;

	return g_spawn_sync(NULL, (char **)arguments, (char *[]){NULL}, G_SPAWN_STDOUT_TO_DEV_NULL,
			    NULL, NULL, NULL, &complaints, &status, NULL) &&
	       !status && !*complaints;
}

static bool put_in(struct preload *preload, const char *place)
{
	struct handover *handover = &preload->handover;
	struct stat status;

	preload->folder = folder_create(place);
	if (!preload->folder)
		return false;
	g_snprintf(handover->path, sizeof(handover->path), "%s/" SAMPLER_FILE,
		   preload->folder->path);
	if (!write_library(preload->folder) || !loader_accepts(handover->path) ||
	    stat(handover->path, &status)) {
		g_clear_pointer(&preload->folder, folder_destroy);
		return false;
	}
	handover->library = identity_of(&status);
	preload->fd = open(handover->path, O_RDONLY | O_CLOEXEC);
	return true;
}

static bool describe_recorder(struct handover *handover, const struct heap_options *options)
{
	const char *seed = g_getenv("RSSBLAME_HEAP_SEED");
	struct thread_status thread;
	struct stat loader;

	if (!thread_status_read(&thread) || stat(ARCH_GLIBC_LOADER, &loader))
		return false;
	*handover = (struct handover){.seed = seed ? g_ascii_strtoull(seed, NULL, 10) : 0,
				      .mean = options->mean,
				      .follows_always = options->follows_always,
				      .filters = thread.filters,
				      .loader = identity_of(&loader)};
	return true;
}

struct preload *preload_create(const struct heap_options *options)
{
	struct preload *preload = g_new0(struct preload, 1);

	preload->fd = -1;
	preload->abandoned = g_ptr_array_new_with_free_func((GDestroyNotify)folder_destroy);
	if (describe_recorder(&preload->handover, options)) {
		for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
			folder_adopt_abandoned(places[i], preload->abandoned);
			if (put_in(preload, places[i]))
				break;
		}
	}
	if (preload->fd < 0)
		g_clear_pointer(&preload, preload_destroy);
	return preload;
}

void preload_destroy(struct preload *preload)
{
	int64_t left;

	if (!preload)
		return;
	left = preload->needed_until - g_get_monotonic_time();
	if (left > 0)
		g_usleep(left);
	if (preload->fd >= 0)
		close(preload->fd);
	folder_destroy(preload->folder);
	g_ptr_array_unref(preload->abandoned);
	g_free(preload);
}

int preload_fd(const struct preload *preload)
{
	return preload->fd;
}

const struct handover *preload_handover(const struct preload *preload)
{
	return &preload->handover;
}

void preload_linger(struct preload *preload)
{
	preload->needed_until = g_get_monotonic_time() + LINGER;
}
