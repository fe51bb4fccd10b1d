#include "trace/segments/listing.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define TIME_FORMAT "%Y%m%dT%H%M%SZ"
#define TIME_FORM "(\\d{8}T\\d{6}Z)"
#define THINNED "-checkpoint"

typedef void name_parser(struct listed_file *file, char **parts);

static void clear_file(void *file)
{
	g_free(((struct listed_file *)file)->name);
	g_free(((struct listed_file *)file)->subject);
}

static int64_t parse_time(const char *text)
{
	g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(text, NULL);

	return time ? g_date_time_to_unix(time) : 0;
}

static int compare_files(const void *left, const void *right)
{
	const struct listed_file *a = left, *b = right;

	if (a->number != b->number)
		return a->number < b->number ? -1 : 1;
	return strcmp(a->name, b->name);
}

void listing_add(GArray *files, struct listed_file file)
{
	g_array_append_val(files, file);
}

static GArray *list(int folder, const char *form, name_parser *parse)
{
	g_autoptr(GRegex) regex = g_regex_new(form, G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0, NULL);
	GArray *files = g_array_new(FALSE, FALSE, sizeof(struct listed_file));
	struct dirent **names = NULL;
	int count = scandirat(folder, ".", &names, NULL, NULL);

	g_array_set_clear_func(files, clear_file);
	for (int i = 0; i < count; free(names[i++])) {
		g_autoptr(GMatchInfo) match = NULL;
		g_auto(GStrv) parts = NULL;
		struct listed_file file = {0};
		struct stat status;

		if (!g_regex_match(regex, names[i]->d_name, 0, &match) ||
		    fstatat(folder, names[i]->d_name, &status, AT_SYMLINK_NOFOLLOW) ||
		    !S_ISREG(status.st_mode))
			continue;
		parts = g_match_info_fetch_all(match);
		file.bytes = in_blocks(status.st_size);
		parse(&file, parts);
		listing_add(files, file);
	}
	free((void *)names);
	g_array_sort(files, compare_files);
	return files;
}

static void parse_segment(struct listed_file *file, char **parts)
{
	file->name = g_strdup(parts[0]);
	file->number = g_ascii_strtoull(parts[1], NULL, 10);
	file->time = parse_time(parts[2]);
	file->is_thinned = parts[3];
}

GArray *list_segments(int folder)
{
	return list(folder, "^(\\d{8,18})-" TIME_FORM "(" THINNED ")?\\.rssb$", parse_segment);
}

static void parse_save(struct listed_file *file, char **parts)
{
	file->name = g_strdup(parts[1]);
	file->time = parse_time(parts[2]);
	file->subject = g_strdup(parts[3]);
}

GArray *list_saves(int folder)
{
	GArray *files = list(folder, "^(" TIME_FORM "-(.+)-\\d+)\\.(?:rssb|html)$", parse_save);

	for (guint i = files->len; i-- > 1;) {
		if (strcmp(listed_at(files, i)->name, listed_at(files, i - 1)->name) != 0)
			continue;
		listed_at(files, i - 1)->bytes += listed_at(files, i)->bytes;
		g_array_remove_index(files, i);
	}
	return files;
}

static char *format_time(int64_t seconds)
{
	g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(seconds);

	return g_date_time_format(time, TIME_FORMAT);
}

char *segment_name(uint64_t number, int64_t time, bool is_thinned)
{
	g_autofree char *text = format_time(time);

	return g_strdup_printf("%08" PRIu64 "-%s%s.rssb", number, text, is_thinned ? THINNED : "");
}

char *save_name(int64_t time, const char *cause, const char *comm, uint32_t pid)
{
	g_autofree char *text = format_time(time), *program = g_strdup(*comm ? comm : "_");

	g_strcanon(program, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-", '_');
	return g_strdup_printf("%s-%s-%s-%u", text, cause, program, pid);
}
