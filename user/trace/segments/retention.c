#include "trace/segments/retention.h"

#include <math.h>
#include <string.h>

#define CHECKPOINT_SHARE 4
/* From this age on, the oldest checkpoint and the first save may go too. */
#define OLD_AGE (30 * 24 * 3600)

enum save_worth { WORTH_OLD, WORTH_REPEAT, WORTH_FIRST_OF_ITS_KIND, WORTH_KILL, WORTH_FIRST };

uint64_t listed_bytes(const GArray *files)
{
	uint64_t bytes = 0;

	for (guint i = 0; i < files->len; i++)
		bytes += listed_at(files, i)->bytes;
	return bytes;
}

bool has_too_many_checkpoints(const GArray *segments)
{
	return segments->len > MAX_CHECKPOINTS && listed_at(segments, MAX_CHECKPOINTS)->is_thinned;
}

/* The one that leaves the shortest gap. Gaps may be longer where they are older. */
static guint least_missed(const GArray *segments, guint thinned)
{
	int64_t now = listed_at(segments, segments->len - 1)->time;
	double least = INFINITY;
	guint chosen = 0;

	if (now - listed_at(segments, 0)->time > OLD_AGE)
		return 0;
	for (guint i = 1; i < thinned && i + 1 < segments->len; i++) {
		const struct listed_file *before = listed_at(segments, i - 1);
		const struct listed_file *after = listed_at(segments, i + 1);
		/* Many segments can begin within one second. */
		double gap = (double)ABS(after->time - before->time) +
			     (double)(after->number - before->number) / MAX_CHECKPOINTS;
		double cost = gap / sqrt((double)ABS(now - listed_at(segments, i)->time) + 1);

		if (cost < least) {
			least = cost;
			chosen = i;
		}
	}
	return chosen;
}

guint next_segment_to_go(const GArray *segments, guint count, uint64_t size)
{
	uint64_t bytes = 0;
	guint thinned = 0;

	for (; thinned < count && listed_at(segments, thinned)->is_thinned; thinned++)
		bytes += listed_at(segments, thinned)->bytes;
	if (thinned < count && thinned <= MAX_CHECKPOINTS && bytes <= size / CHECKPOINT_SHARE)
		return thinned;
	return thinned ? least_missed(segments, thinned) : NO_FILE;
}

/* Of a save that comes after the first `count`. */
static enum save_worth worth_of(const GArray *saves, guint count, const char *subject)
{
	for (guint i = 0; i < count; i++)
		if (!strcmp(listed_at(saves, i)->subject, subject))
			return WORTH_REPEAT;
	if (!count)
		return WORTH_FIRST;
	return g_str_has_prefix(subject, "oom-") ? WORTH_KILL : WORTH_FIRST_OF_ITS_KIND;
}

guint next_save_to_go(const GArray *saves, const char *subject, int64_t now)
{
	enum save_worth most = subject ? worth_of(saves, saves->len, subject) : WORTH_FIRST;
	enum save_worth least = most + 1;
	guint chosen = NO_FILE;

	for (guint i = 0; i < saves->len; i++) {
		const struct listed_file *save = listed_at(saves, i);
		enum save_worth worth =
			now - save->time > OLD_AGE ? WORTH_OLD : worth_of(saves, i, save->subject);

		if (worth < least) {
			least = worth;
			chosen = i;
		}
	}
	return chosen;
}
