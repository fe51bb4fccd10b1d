#include "report/query/call_sites.h"

#include <string.h>

#include "report/stacks/frames.h"
#include "report/text/escape.h"

#define PLACE_COLUMNS 32
#define LEAST_NAME_COLUMNS 12

static void site_destroy(void *data)
{
	struct call_site *site = data;

	g_free(site->name);
	g_free(site->place);
	g_free(site);
}

static guint hash_site(const void *key)
{
	const struct call_site *site = key;

	return g_str_hash(site->name) * 31 + g_str_hash(site->place);
}

static gboolean same_site(const void *left, const void *right)
{
	const struct call_site *a = left, *b = right;

	return !strcmp(a->name, b->name) && !strcmp(a->place, b->place);
}

/* The nearest function of another name, which sees through recursion; or NULL. */
static const char *caller_of(const GArray *frames, guint index)
{
	const struct frame *all = (const struct frame *)frames->data;

	for (guint i = index; i--;)
		if (strcmp(all[i].name, all[index].name) != 0)
			return frame_is_own(&all[i]) ? all[i].name : NULL;
	return NULL;
}

static void add_caller(struct call_site *site, const char *caller)
{
	for (size_t i = 0; caller && i < G_N_ELEMENTS(site->callers); i++) {
		if (!site->callers[i])
			site->callers[i] = caller;
		if (!strcmp(site->callers[i], caller))
			return;
	}
	site->has_more_callers |= caller != NULL;
}

static struct call_site *site_create(const struct row *row, const GArray *frames, guint index,
				     enum grouping by)
{
	const struct frame *all = (const struct frame *)frames->data;
	struct call_site *site = g_new0(struct call_site, 1);

	site->has_owner = all[index].location || !grouping_shows_stacks(by);
	if (by == BY_PROCESS)
		site->name = g_strconcat(row->comm, " ", row->leaf, NULL);
	else if (!all[index].location && index)
		site->name = g_strconcat(all[0].name, " ", all[index].name, NULL);
	else
		site->name = g_strdup(all[index].name);
	site->place = frame_place(&all[index]);
	if (index + 1 < frames->len && all[index + 1].has_symbol)
		site->callee = all[index + 1].name;
	return site;
}

static int compare_sites(const void *left, const void *right)
{
	int64_t a = (*(struct call_site *const *)left)->bytes;
	int64_t b = (*(struct call_site *const *)right)->bytes;

	return (ABS(a) < ABS(b)) - (ABS(a) > ABS(b));
}

GPtrArray *call_sites_of(const struct trace *trace, const struct result *result, enum grouping by)
{
	g_autoptr(GHashTable) known = g_hash_table_new(hash_site, same_site);
	GPtrArray *sites = g_ptr_array_new_with_free_func(site_destroy);

	for (guint i = 0; i < result->rows->len; i++) {
		const struct row *row = &g_array_index(result->rows, struct row, i);
		g_autoptr(GArray) frames = frames_of(trace, row->stack, row->leaf);
		guint index = frames_call_site(frames);
		struct call_site *created = site_create(row, frames, index, by);
		struct call_site *site = g_hash_table_lookup(known, created);

		if (site) {
			site_destroy(created);
		} else {
			site = created;
			g_hash_table_add(known, site);
			g_ptr_array_add(sites, site);
		}
		site->bytes += row->bytes;
		site->before += row->before;
		if (row->bytes)
			add_caller(site, caller_of(frames, index));
	}
	g_ptr_array_sort(sites, compare_sites);
	while (sites->len && !((struct call_site *)sites->pdata[sites->len - 1])->bytes)
		g_ptr_array_remove_index(sites, sites->len - 1);
	return sites;
}

static unsigned columns_left(const GString *text, unsigned columns)
{
	return columns - MIN(columns, (unsigned)g_utf8_strlen(text->str, -1));
}

/* A path is cut at its start, since its end says more. */
static void append_name(GString *line, const char *name, unsigned columns)
{
	g_autofree char *plain = plain_text(name);
	glong excess = g_utf8_strlen(plain, -1) - columns;

	if (*plain == '/' && excess > 0)
		g_string_append_printf(line, "...%s", g_utf8_offset_to_pointer(plain, excess + 3));
	else
		append_fitted(line, plain, columns, FALSE);
}

/* glibc calls its memset for one sort of CPU "__memset_avx2_unaligned_erms". */
static void append_callee(GString *context, const char *name)
{
	if (g_str_has_prefix(name, "__mem") || g_str_has_prefix(name, "__str"))
		g_string_append_printf(context, " via %.*s", (int)strcspn(name + 2, "_"), name + 2);
	else
		g_string_append_printf(context, " via %s", name);
}

void call_site_append(GString *out, const struct call_site *site, unsigned columns)
{
	g_autoptr(GString) line = g_string_new(NULL);
	g_autoptr(GString) place = g_string_new(NULL);
	g_autoptr(GString) context = g_string_new(NULL);

	if (*site->place) {
		append_fitted(g_string_append(place, " ("), site->place, PLACE_COLUMNS, FALSE);
		g_string_append_c(place, ')');
	}
	append_name(line, site->name, MAX(columns_left(place, columns), LEAST_NAME_COLUMNS));
	g_string_append(line, place->str);
	if (site->callee)
		append_callee(context, site->callee);
	for (size_t i = 0; i < G_N_ELEMENTS(site->callers) && site->callers[i]; i++)
		g_string_append_printf(context, "%s%s", i ? ", " : " from ", site->callers[i]);
	if (site->has_more_callers)
		g_string_append(context, " and more");
	if (columns_left(line, columns) >= MIN(context->len, LEAST_NAME_COLUMNS))
		append_fitted(line, context->str, columns_left(line, columns), FALSE);
	g_string_append(out, line->str);
}
