/* One line for each stack, as flamegraph.pl reads it. */
#include <inttypes.h>
#include <string.h>

#include "query/call_tree.h"
#include "report/formats/format.h"
#include "text/escape.h"

static void collect_lines(const struct call_node *node, const struct report *report,
			  GPtrArray *lines)
{
	if (node->self > 0 || (report->comparison && node->self) ||
	    (report->diff && node->self_before))
		g_ptr_array_add(lines, (void *)node);
	for (const struct call_node *child = node->first_child; child; child = child->next_sibling)
		collect_lines(child, report, lines);
}

static int compare_lines(const void *left, const void *right)
{
	int64_t a = (*(struct call_node *const *)left)->self;
	int64_t b = (*(struct call_node *const *)right)->self;

	return (ABS(a) < ABS(b)) - (ABS(a) > ABS(b));
}

/* flamegraph.pl would read the end of "worker 2" as one more column. */
static void guard_last_name(GString *line)
{
	char *at = line->str + line->len;

	while (at > line->str && strchr("0123456789.", at[-1]))
		at--;
	while (at > line->str && at[-1] == ' ')
		*--at = '_';
}

/* `names` keeps the cleaned form of each frame's name, by the frame's address. */
static void append_path(GString *line, const struct call_node *node, GHashTable *names)
{
	char *name = g_hash_table_lookup(names, node->frame);

	if (!name) {
		g_autofree char *raw = frame_folded_name(node->frame);

		name = g_strdelimit(plain_text(raw), ";", ':');
		g_hash_table_insert(names, (void *)node->frame, name);
	}
	if (node->parent->parent) {
		append_path(line, node->parent, names);
		g_string_append_c(line, ';');
	}
	g_string_append(line, name);
}

bool folded_write(const struct report *report, void *observed G_GNUC_UNUSED, FILE *out,
		  GError **error G_GNUC_UNUSED)
{
	g_autoptr(CallTree) tree = call_tree_of(report->trace, report->result, MERGE_FOLDED);
	g_autoptr(GHashTable) names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_autoptr(GPtrArray) lines = g_ptr_array_new();
	g_autoptr(GString) line = g_string_new(NULL);

	collect_lines(call_tree_node(tree, 0), report, lines);
	g_ptr_array_sort(lines, compare_lines);
	for (guint i = 0; i < lines->len && (!report->top || i < report->top); i++) {
		const struct call_node *node = lines->pdata[i];

		append_path(g_string_truncate(line, 0), node, names);
		guard_last_name(line);
		if (report->diff)
			fprintf(out, "%s %" PRId64 " %" PRId64 "\n", line->str, node->self_before,
				node->self_before + node->self);
		else
			fprintf(out, "%s %" PRId64 "\n", line->str, node->self);
	}
	return true;
}
