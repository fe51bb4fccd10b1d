#include "heap/exec/check.h"

#include <string.h>
#include <sys/resource.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>

#include "heap/exec/elf_check.h"
#include "heap/exec/files.h"
#include "heap/exec/program_check.h"
#include "heap/exec/thread_status.h"

#define DEFAULT_PATH "/bin:/usr/bin"
/* Under lower limits, the little that the sampler takes might be what a program lacks. */
#define MIN_MEMORY (256 << 20)
#define MIN_STACK (1 << 20)
/* The kernel gives arguments and environment a quarter of the stack's limit, up to this. */
#define MAX_STRINGS (6 << 20)
/* For the file's name, and what #! lines add. */
#define STRINGS_MARGIN 4096
/* The new environment is built on the caller's stack. */
#define MAX_HANDOVER_SIZE (32 << 10)

static enum sampling check_thread(const struct handover *handover, const struct exec_plan *plan)
{
	struct thread_status status;

	if (!thread_status_read(&status) || status.filters != handover->filters ||
	    status.is_traced || status.caught & plan->harmful_handlers)
		return SAMPLING_UNSURE;
	return status.has_mixed_ids ? SAMPLING_PRIVILEGED : SAMPLING_ON;
}

static enum sampling check_environment(char *const *environment)
{
	/* With these the loader would tell of the library, or bind it differently. */
	static const char variables[][24] = {"LD_TRACE_LOADED_OBJECTS", "LD_DEBUG", "LD_AUDIT",
					     "LD_PROFILE", "LD_DYNAMIC_WEAK"};
	const char *list = preload_list(environment);
	struct preload_item item;

	while (preload_next(&list, &item))
		if (is_instrument(item.name))
			return SAMPLING_INSTRUMENTED;
	for (size_t i = 0; i < sizeof(variables) / sizeof(*variables); i++)
		if (environment_value(environment, variables[i]))
			return SAMPLING_UNSURE;
	return SAMPLING_ON;
}

static uint64_t limit_of(int resource)
{
	struct rlimit limit = {0};

	SYSTEM_CALL(SYS_prlimit64, 0, resource, NULL, &limit);
	return limit.rlim_cur;
}

static size_t strings_size(char *const *strings)
{
	size_t size = 0;

	for (; strings && *strings; strings++)
		size += sizeof(*strings) + strlen(*strings) + 1;
	return size;
}

static bool has_room(const struct exec_plan *plan)
{
	uint64_t stack = limit_of(RLIMIT_STACK), added = handover_size(plan->environment);
	uint64_t strings = strings_size(plan->arguments) + strings_size(plan->environment) + added +
			   STRINGS_MARGIN;

	return stack >= MIN_STACK && added <= MAX_HANDOVER_SIZE && strings <= stack / 4 &&
	       strings <= MAX_STRINGS && limit_of(RLIMIT_AS) >= MIN_MEMORY &&
	       limit_of(RLIMIT_DATA) >= MIN_MEMORY;
}

/* Mapping it would be the surest test, but would show in the trace. */
__attribute__((noinline)) static bool can_load_library(const struct handover *handover)
{
	struct statfs system;
	bool can;
	int fd;

	if (!path_is(handover->path, handover->library))
		return false;
	fd = file_open(handover->path, O_NONBLOCK);
	if (fd < 0)
		return false;
	can = !SYSTEM_CALL(SYS_fstatfs, fd, &system) && !(system.f_flags & ST_NOEXEC);
	file_close(fd);
	return can;
}

/* Tries the same paths as glibc, in the same spelling, since a script sees its own. */
static enum sampling find_program(const struct handover *handover, const struct exec_plan *plan,
				  char path[EXEC_PATH_BYTES])
{
	const char *folders = "";

	if (plan->searches && !strchr(plan->file, '/'))
		folders = environment_value(environ, "PATH");
	for (folders = folders ? folders : DEFAULT_PATH;; folders++) {
		size_t length = strcspn(folders, ":");
		enum sampling verdict;

		if (length + strlen(plan->file) + sizeof("/") > EXEC_PATH_BYTES)
			return SAMPLING_UNSURE;
		stpcpy(stpcpy(mempcpy(path, folders, length), length ? "/" : ""), plan->file);
		verdict = program_check(path, plan->may_move, handover->loader);
		folders += length;
		if (verdict != SAMPLING_NONE || !*folders)
			return verdict;
	}
}

enum sampling exec_check(const struct handover *handover, const struct exec_plan *plan,
			 char path[EXEC_PATH_BYTES])
{
	enum sampling verdict;

	if (!plan->file || environment_value(plan->environment, HANDOVER_VARIABLE))
		return SAMPLING_NONE;
	/* First, as a seccomp filter might kill us for any of the other steps. */
	verdict = check_thread(handover, plan);
	if (verdict == SAMPLING_ON)
		verdict = find_program(handover, plan, path);
	if (verdict == SAMPLING_ON)
		verdict = check_environment(plan->environment);
	if (verdict != SAMPLING_ON)
		return verdict;
	if (!has_room(plan))
		return SAMPLING_UNSURE;
	return can_load_library(handover) ? SAMPLING_ON : SAMPLING_UNAVAILABLE;
}
