/* Processes that write titles over their arguments, as nginx does. */
#include "support/workload.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BEFORE_PAGE_END 8

/* The environment must have room for the rest. */
static void set_title(const char *title)
{
	memmove(program_invocation_name, title, strlen(title) + 1);
}

/* Runs again with a longer environment, until the arguments begin just before a page's end. */
static void straddle_pages(const char *scenario)
{
	size_t excess = ((uintptr_t)program_invocation_name + BEFORE_PAGE_END) % PAGE;
	const char *padding = getenv("PADDING");
	char *longer;

	if (padding && !excess)
		return;
	MUST(asprintf(&longer, "%s%*s", padding ?: "", (int)(excess + PAGE), "") > 0);
	MUST(setenv("PADDING", longer, true) == 0);
	MUST(execl("/proc/self/exe", "titles", scenario, NULL) == 0);
}

SCENARIO(serve)
{
	straddle_pages("serve");
	hold("untitled");
	set_title("app: master, with --token hunter2 and more than its arguments had room for");
	IN_CHILD(set_title("app: worker\033[2J"); hold("titled"));
}

/* With the separator gone, nothing would tell that the rest is a password. */
SCENARIO(parse_in_place)
{
	*strchr(argument(0), '@') = '\0';
	hold("parsed");
}

SCENARIO(drop_arguments)
{
	char *page = program_invocation_name - (uintptr_t)program_invocation_name % PAGE;
	unsigned char is_resident;

	straddle_pages("drop_arguments");
	MUST(madvise(page + PAGE, PAGE, MADV_DONTNEED) == 0);
	sleep(3); /* longer than the recorder waits between looks */
	MUST(mincore(page + PAGE, PAGE, &is_resident) == 0 && !(is_resident & 1));
	_exit(0);
}
