/* Holds `rssblame maps` against the kernel's smaps. */
#include "live.h"

struct row {
	uint64_t start, end, resident_kib;
	char mode[5];
};

/* Whether the kernel joins like neighbours depends on their history, so both sides join all. */
static void add_row(GArray *rows, struct row row)
{
	struct row *last = rows->len ? &g_array_index(rows, struct row, rows->len - 1) : NULL;

	if (last && last->end == row.start && strcmp(last->mode, row.mode) == 0) {
		last->end = row.end;
		last->resident_kib += row.resident_kib;
	} else {
		g_array_append_val(rows, row);
	}
}

static uint64_t number(const GMatchInfo *match, const char *name, unsigned base)
{
	g_autofree char *digits = g_match_info_fetch_named(match, name);

	return digits ? g_ascii_strtoull(digits, NULL, base) : 0;
}

static GArray *parse_rows(const char *listing, const char *pattern)
{
	g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;
	GArray *rows =
		keep(g_array_new(false, false, sizeof(struct row)), (GDestroyNotify)g_array_unref);

	for (g_regex_match(regex, listing, 0, &match); g_match_info_matches(match);
	     g_match_info_next(match, NULL)) {
		g_autofree char *mode = g_match_info_fetch_named(match, "mode");
		struct row row = {.start = number(match, "start", 16),
				  .resident_kib = number(match, "rss", 10)};

		row.end = row.start + number(match, "size", 10) * KIB;
		g_strlcpy(row.mode, g_strdelimit(mode, "p", '-'), sizeof(row.mode));
		add_row(rows, row);
	}
	return rows;
}

static const char *describe(const GArray *rows, guint index)
{
	const struct row *row = &g_array_index(rows, struct row, index);

	if (index >= rows->len)
		return "nothing";
	return text("%" PRIx64 "-%" PRIx64 " %s with %" PRIu64 " KiB resident", row->start,
		    row->end, row->mode, row->resident_kib);
}

void assert_regions(const struct recording *recording, const struct moment *moment)
{
	const GArray *reported =
		parse_rows(rssblame("maps %s --pid %d --at @%s -x -q", recording->trace,
				    moment->pid, moment->mark),
			   "^(?<start>[0-9a-f]+) +(?<size>\\d+) +(?<rss>\\d+) +\\S+ (?<mode>....)");
	const GArray *actual =
		parse_rows(moment->smaps, "^(?<start>[0-9a-f]+)-\\S+ (?<mode>....).*\\nSize: "
					  "+(?<size>\\d+)(?s:.*?)^Rss: +(?<rss>\\d+)");

	assert_true(actual->len > 0);
	for (guint i = 0; i < MAX(reported->len, actual->len); i++)
		if (strcmp(describe(reported, i), describe(actual, i)) != 0)
			live_fail("maps at %s has %s, and the kernel %s", moment->title,
				  describe(reported, i), describe(actual, i));
}
