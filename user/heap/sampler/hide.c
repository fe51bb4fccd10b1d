#include "heap/sampler/hide.h"

#include <elf.h>
#include <string.h>
#include <sys/prctl.h>

#include "heap/exec/files.h"
#include "heap/exec/thread_status.h"

/* The fields of /proc/PID/stat, as proc(5) numbers them. */
enum {
	AFTER_NAME = 3,
	START_CODE = 26,
	END_CODE,
	START_STACK,
	START_DATA = 45,
	END_DATA,
	START_BRK,
	ARG_START,
	ARG_END,
	ENV_START,
	ENV_END,
	FIELD_COUNT
};

static bool read_fields(uint64_t fields[FIELD_COUNT])
{
	int fd = file_open("/proc/self/stat", 0);
	char line[1024];
	const char *text;
	ssize_t length;

	if (fd < 0)
		return false;
	length = file_read(fd, line, sizeof(line) - 1);
	file_close(fd);
	line[length > 0 ? length : 0] = '\0';
	text = strrchr(line, ')');
	for (int i = AFTER_NAME; i < FIELD_COUNT; i++) {
		text = text ? strchr(text, ' ') : NULL;
		if (!text)
			return false;
		fields[i] = take_number(&text, 10);
	}
	return true;
}

/*
 * Ends /proc/PID/environ at `start`, if it ends at `end` now. Without privileges, a process can
 * only set all of its bounds at once. If the kernel lacks that, the file ends in zeros.
 */
static void cut_kernels_view(const char *start, const char *end)
{
	uint64_t fields[FIELD_COUNT];
	struct prctl_mm_map bounds;

	if (!read_fields(fields) || fields[ENV_END] != (uintptr_t)end)
		return;
	bounds = (struct prctl_mm_map){.start_code = fields[START_CODE],
				       .end_code = fields[END_CODE],
				       .start_data = fields[START_DATA],
				       .end_data = fields[END_DATA],
				       .start_brk = fields[START_BRK],
				       .brk = SYSTEM_CALL(SYS_brk, 0),
				       .start_stack = fields[START_STACK],
				       .arg_start = fields[ARG_START],
				       .arg_end = fields[ARG_END],
				       .env_start = fields[ENV_START],
				       .env_end = (uintptr_t)start,
				       .exe_fd = -1};
	SYSTEM_CALL(SYS_prctl, PR_SET_MM, PR_SET_MM_MAP, &bounds, sizeof(bounds));
}

static void drop_entries(char **entries, const char *start, const char *end)
{
	char **kept = entries;

	for (; *entries; entries++)
		if ((uintptr_t)*entries - (uintptr_t)start >= (size_t)(end - start))
			*kept++ = *entries;
	*kept = NULL;
}

bool take_handover(char **environment, struct handover *handover)
{
	size_t count = strings_count(environment);
	char *start, *end;

	if (!count || !handover_read(environment[count - 1], handover))
		return false;
	start = environment[--count];
	end = start + strlen(start) + 1;
	/* Only one library can start first. If that was another, it may have unset LD_PRELOAD, */
	if (count && entry_value(environment[count - 1], PRELOAD_VARIABLE) &&
	    environment[count - 1] + strlen(environment[count - 1]) + 1 == start) {
		start = environment[--count];
		/* For code that walks past the end, the two spare words join the auxiliary vector.
		 */
		environment[count + 1] = (char *)AT_IGNORE;
	}
	environment[count] = NULL;
	/* or have had libc copy the list. */
	if (environ && environ != environment)
		drop_entries(environ, start, end);
	memset(start, 0, end - start);
	cut_kernels_view(start, end);
	return true;
}
