/* Programs that try to overwhelm the recorder. The argument says how hard. */
#include "support/workload.h"

#include <stdio.h>
#include <string.h>

#include "rssblame.h"

SCENARIO(marks)
{
	char name[RSSBLAME_MARK_MAX + 1];

	for (size_t i = number_argument(0); i > 0; i--) {
		snprintf(name, sizeof(name), "%063zu", i);
		rssblame_mark(name);
	}
	hold("flooded");
}

#define DEPTH 48

static char *page;

SITE void descend(uint64_t path, int depth);

SITE void go_left(uint64_t path, int depth)
{
	descend(path, depth);
}

SITE void go_right(uint64_t path, int depth)
{
	descend(path, depth);
}

/* Each bit of `path` picks a frame. */
SITE void descend(uint64_t path, int depth)
{
	if (depth == 0)
		write_pages(page, PAGE);
	else
		(path & 1 ? go_left : go_right)(path >> 1, depth - 1);
}

SCENARIO(stacks)
{
	page = area(PAGE);
	for (size_t i = number_argument(0); i > 0; i--) {
		descend(i * UINT64_C(0x9e3779b97f4a7c15), DEPTH);
		MUST(madvise(page, PAGE, MADV_DONTNEED) == 0);
	}
	hold("flooded");
}

SCENARIO(odd_marks)
{
	char *name = area(PAGE);

	madvise(NULL, 0, RSSBLAME_MARK_ADVICE);
	/* No end within the page, and nothing readable after it. */
	memset(name, 'x', PAGE);
	madvise(name, 0, RSSBLAME_MARK_ADVICE);
	hold("marked");
}
