#include "symbols/jit/jit_code.h"

#include <errno.h>
#include <fcntl.h>

#include "ledger/region_map.h"
#include "symbols/files/bytes.h"
#include "symbols/files/descriptors.h"
#include "symbols/files/proc.h"
#include "symbols/jit/perf_map.h"
#include "symbols/shared_location.h"

#define MAX_OPEN_FILES 128
#define MAX_UNREAD (UINT64_C(256) << 20)
#define MAX_LINE 65536
/* Over all processes; one process may have half. */
#define MAX_RANGES 200000
#define MAX_SITES 131072
/* So much of one map is read in each period, so that the ring is not held up. */
#define READ_PERIOD (G_TIME_SPAN_SECOND / 4)
#define READ_BUDGET (UINT64_C(8) << 20)
#define FINAL_READ_TIME G_TIME_SPAN_SECOND

/* The last location made for an address. */
struct jit_site {
	uint32_t location;
	uint32_t name_hash;
	uint32_t line; /* which named it, as in a range's `tid`; 0 while it has no name */
};

struct jit_code {
	struct jit_set *set;
	unsigned references;
	struct code_view view;
	int fd;
	bool is_parked; /* to make room for another */
	void *parked;
	bool is_cut_off; /* its file system was down */
	ino_t inode;
	uint64_t size;	   /* lines that begin before it are in force */
	uint64_t parsed;   /* lines that begin before it are in `ranges` */
	bool in_long_line; /* `parsed` is within one */
	bool was_written;  /* while it was traced */
	int64_t period;
	uint64_t period_bytes;
	uint32_t line_count; /* never starts again */
	/* A range's `time` is its line's offset, `tid` that line's number, `flags` 1 for a stub. */
	struct region_map *ranges;
	size_t range_count;
	GHashTable *sites; /* by address */
	GTree *unnamed;	   /* those of `sites` that wait for a line */
	GList link;	   /* in the set */
};

/* The process may have changed its user since its code map was made. */
static bool is_owners_file(const struct stat *file, const struct code_owner *owner)
{
	g_autofree char *path = proc_path(owner->pid, "");
	struct stat process;

	if (file->st_nlink > 1)
		return false;
	return file->st_uid == 0 || file->st_uid == owner->uid ||
	       (path && stat(path, &process) == 0 && file->st_uid == process.st_uid);
}

static void forget_ranges(struct jit_code *jit)
{
	region_map_destroy(jit->ranges);
	jit->ranges = region_map_create();
	jit->set->range_count -= jit->range_count;
	jit->range_count = 0;
}

static void start_over(struct jit_code *jit)
{
	forget_ranges(jit);
	jit->parsed = 0;
	jit->in_long_line = false;
}

static void close_perf_map(struct jit_code *jit)
{
	file_drop_parked(&jit->parked);
	jit->is_parked = false;
	if (jit->fd < 0)
		return;
	close(jit->fd);
	jit->fd = -1;
	g_queue_remove(&jit->set->open, jit);
}

static void keep_file(struct jit_code *jit, int fd)
{
	close_perf_map(jit);
	if (jit->set->open.length == CLAMP(jit->set->descriptors, 1, MAX_OPEN_FILES)) {
		struct jit_code *oldest = g_queue_pop_head(&jit->set->open);

		oldest->parked = file_park(oldest->fd);
		oldest->is_parked = true;
		oldest->fd = -1;
	}
	jit->fd = fd;
	g_queue_push_tail(&jit->set->open, jit);
}

/* Returns the file's size. One that is open stays so if no other has taken its name. */
static uint64_t open_perf_map(struct jit_code *jit)
{
	g_autofree char *path = g_strdup_printf("/tmp/perf-%d.map", jit->view.owner.inner_pid);
	struct stat status;
	int fd;

	remote_take_failure();
	fd = root_open_guarded(jit->view.root, path, O_NOFOLLOW, &status);
	jit->is_cut_off = remote_take_failure();
	if (fd < 0)
		return 0;
	if (!is_owners_file(&status, &jit->view.owner)) {
		close(fd);
		return 0;
	}
	if (status.st_ino != jit->inode)
		start_over(jit);
	keep_file(jit, fd);
	jit->inode = status.st_ino;
	return status.st_size;
}

static bool has_file(struct jit_code *jit)
{
	if (!jit->is_parked)
		return jit->fd >= 0;

	int fd = file_unpark(&jit->parked);

	jit->is_parked = false;
	if (fd >= 0)
		keep_file(jit, fd);
	else if (!open_perf_map(jit) && !jit->is_cut_off)
		shortage_note(EMFILE);
	return jit->fd >= 0;
}

static size_t read_text(struct jit_code *jit, char *text, size_t size, uint64_t offset)
{
	ssize_t got = file_read(jit->fd, text, size, offset);

	if (got < 0 && file_is_remote(jit->fd)) {
		close_perf_map(jit);
		jit->is_cut_off = true;
	}
	return MAX(got, 0);
}

static bool has_too_many_ranges(const struct jit_code *jit, size_t spare)
{
	return jit->range_count + spare >= MAX_RANGES / 2 ||
	       jit->set->range_count + spare >= MAX_RANGES;
}

/* The count is an upper bound, since a line can replace any number of others. */
static void recount_ranges(struct jit_code *jit)
{
	size_t count = 0;

	for (const struct region *range = region_map_next(jit->ranges, 0); range;
	     range = region_map_next(jit->ranges, range->end))
		count++;
	jit->set->range_count += count - jit->range_count;
	jit->range_count = count;
}

/* At the limit all older lines go: no name is better than one that a later line replaced. */
static void add_range(struct jit_code *jit, const struct perf_map_line *line)
{
	struct region range = {line->start, line->end, .time = jit->parsed, .tid = jit->line_count,
			       .flags = perf_map_is_python_stub(line)};

	if (has_too_many_ranges(jit, 0)) {
		recount_ranges(jit);
		if (has_too_many_ranges(jit, jit->range_count / 8))
			forget_ranges(jit);
	}

	const struct region *old = region_map_find(jit->ranges, line->start);

	if (!old || old->start != line->start || old->end > line->end) {
		jit->range_count++;
		jit->set->range_count++;
	}
	region_map_put(jit->ranges, &range);
}

static uint32_t hash_name(const struct perf_map_line *line)
{
	g_autoptr(GBytes) name = g_bytes_new_static(line->name, line->name_length);

	return g_bytes_hash(name);
}

static void name_site(struct jit_code *jit, struct jit_site *site, const struct perf_map_line *line,
		      uint32_t line_number)
{
	struct trace_line name = perf_map_split_name(line);

	trace_write_lines(jit->set->writer, site->location, &name, 1);
	site->line = line_number;
	site->name_hash = hash_name(line);
	symbol_line_clear(&name);
}

static void apply_line(struct jit_code *jit, const struct perf_map_line *line)
{
	jit->line_count++;
	add_range(jit, line);
	for (;;) {
		GTreeNode *node = g_tree_lower_bound(jit->unnamed, GSIZE_TO_POINTER(line->start));

		if (!node || GPOINTER_TO_SIZE(g_tree_node_key(node)) >= line->end)
			break;
		name_site(jit, g_tree_node_value(node), line, jit->line_count);
		g_tree_remove(jit->unnamed, g_tree_node_key(node));
	}
}

/* Applies the lines of one block that begin before `limit`. False if there was none. */
static bool read_block(struct jit_code *jit, uint64_t limit, bool is_final)
{
	char text[MAX_LINE];
	size_t size = read_text(jit, text, sizeof(text), jit->parsed), used = 0;

	while (used < size && jit->parsed < limit) {
		struct perf_map_line line;
		bool is_whole = size == sizeof(text) ? used == 0 : is_final;
		size_t length = perf_map_parse_line(text + used, size - used, is_whole, &line);

		if (!length)
			break;
		if (line.start < line.end && !jit->in_long_line)
			apply_line(jit, &line);
		used += length;
		jit->parsed += length;
		jit->in_long_line = text[used - 1] != '\n';
	}
	return used > 0;
}

bool jit_code_catch_up(struct jit_code *jit)
{
	if (jit->is_cut_off)
		open_perf_map(jit);
	if (jit->parsed >= jit->size)
		return true;
	if (!has_file(jit))
		return !jit->is_cut_off;

	int64_t period = g_get_monotonic_time() / READ_PERIOD;

	if (period != jit->period) {
		jit->period = period;
		jit->period_bytes = 0;
	}
	while (jit->parsed < jit->size && jit->size - jit->parsed <= MAX_UNREAD &&
	       jit->period_bytes < READ_BUDGET) {
		uint64_t before = jit->parsed;

		if (!read_block(jit, jit->size, false))
			return !jit->is_cut_off;
		jit->period_bytes += jit->parsed - before;
	}
	return jit->parsed >= jit->size;
}

static bool has_unnamed(const struct jit_code *jit)
{
	return g_tree_nnodes(jit->unnamed) > 0;
}

static void read_to_end(struct jit_code *jit, int64_t deadline)
{
	if (has_unnamed(jit) && !has_file(jit))
		open_perf_map(jit);
	while (has_unnamed(jit) && jit->fd >= 0 && g_get_monotonic_time() < deadline &&
	       read_block(jit, UINT64_MAX, true))
		continue;
}

static int compare_addresses(const void *a, const void *b)
{
	return (a > b) - (a < b);
}

struct jit_code *jit_code_create(struct jit_set *set, const struct code_view *view)
{
	struct jit_code *jit = g_new(struct jit_code, 1);

	*jit = (struct jit_code){set, 1, {view->owner, root_ref(view->root)}, .fd = -1};
	jit->ranges = region_map_create();
	jit->sites = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	jit->unnamed = g_tree_new(compare_addresses);
	jit->link.data = jit;
	g_queue_push_tail_link(&set->all, &jit->link);
	jit->size = open_perf_map(jit);
	return jit;
}

void jit_code_ref(struct jit_code *jit)
{
	jit->references++;
}

void jit_code_unref(struct jit_code *jit)
{
	if (!jit || --jit->references)
		return;
	read_to_end(jit, g_get_monotonic_time() + FINAL_READ_TIME / 10);
	jit->set->range_count -= jit->range_count;
	jit->set->site_count -= g_hash_table_size(jit->sites);
	g_queue_unlink(&jit->set->all, &jit->link);
	region_map_destroy(jit->ranges);
	g_hash_table_unref(jit->sites);
	g_tree_unref(jit->unnamed);
	close_perf_map(jit);
	root_unref(jit->view.root);
	g_free(jit);
}

void jit_code_grew(struct jit_code *jit, uint64_t size)
{
	/* It is being written anew, or a file found before the first write was left by another. */
	if ((jit->fd < 0 && !jit->is_parked) || size < jit->size || !jit->was_written) {
		struct root *root = root_set_lookup(jit->set->roots, jit->view.owner.pid, 0);

		if (root) {
			root_unref(jit->view.root);
			jit->view.root = root;
		}
		open_perf_map(jit);
	}
	if (size < jit->size)
		start_over(jit);
	jit->was_written = true;
	jit->size = size;
}

static struct jit_site *add_site(struct jit_code *jit, uint64_t address)
{
	if (g_hash_table_size(jit->sites) >= MAX_SITES / 2 || jit->set->site_count >= MAX_SITES)
		return NULL;

	struct jit_site *site = g_new0(struct jit_site, 1);

	g_hash_table_insert(jit->sites, GSIZE_TO_POINTER(address), site);
	jit->set->site_count++;
	return site;
}

/* Names stay in the file until they are needed. */
static void update_site(struct jit_code *jit, struct jit_site *site, uint64_t address,
			const struct region *range)
{
	char text[2 * PERF_MAP_MAX_NAME] = "";
	size_t size = range && has_file(jit) ? read_text(jit, text, sizeof(text), range->time) : 0;
	struct perf_map_line line;

	perf_map_parse_line(text, size, true, &line);
	if (range && line.start <= address && address < line.end) {
		if (site->line && site->name_hash == hash_name(&line)) {
			site->line = range->tid;
			return;
		}
		g_tree_remove(jit->unnamed, GSIZE_TO_POINTER(address));
		site->location = trace_write_location(jit->set->writer, 0, address);
		name_site(jit, site, &line, range->tid);
	} else if (!site->location) {
		site->location = trace_write_location(jit->set->writer, 0, address);
		g_tree_insert(jit->unnamed, GSIZE_TO_POINTER(address), site);
	}
}

struct code_site *jit_code_site(struct jit_code *jit, uint64_t address)
{
	static const struct rule python_stub = {
		.kind = RULE_KNOWN,
		.cfa = {.base = REGISTER_SP, .offset = PYTHON_STUB_FRAME_BYTES},
		.changed_count = 1,
		.changed = {REGISTER_IP},
		.values = {{.base = BASE_CFA, .offset = RETURN_ADDRESS_OFFSET, .load = true}},
	};
	static struct code_site sites[] = {{.hints.ends_call = true},
					   {&python_stub, .hints.ends_call = true}};
	const struct region *range =
		jit_code_catch_up(jit) ? region_map_find(jit->ranges, address) : NULL;

	return range ? &sites[range->flags] : NULL;
}

/* A line that was not read may have replaced the address's name. */
static uint32_t unread_location(struct jit_code *jit)
{
	struct jit_set *set = jit->set;

	return jit->is_cut_off ? shared_location(set->writer, 0, "[perf map out of reach]",
						 &set->cut_off_location)
			       : shared_location(set->writer, 0, "[perf map too long]",
						 &set->unread_location);
}

uint32_t jit_code_location(struct jit_code *jit, uint64_t address)
{
	if (!jit_code_catch_up(jit))
		return unread_location(jit);

	struct jit_site *site = g_hash_table_lookup(jit->sites, GSIZE_TO_POINTER(address));
	const struct region *range = region_map_find(jit->ranges, address);

	if (!site && !(site = add_site(jit, address)))
		return shared_location(jit->set->writer, 0, TOO_MANY_LOCATIONS,
				       &jit->set->overflow_location);
	if (!trace_renew(jit->set->writer, CATALOG_LOCATION, site->location))
		*site = (struct jit_site){0};
	if (!site->location || (range && range->tid != site->line))
		update_site(jit, site, address, range);
	return range && jit->is_cut_off ? unread_location(jit) : site->location;
}

static gboolean is_forgotten(void *address, void *site, void *context)
{
	struct jit_code *jit = context;

	if (trace_knows(jit->set->writer, CATALOG_LOCATION, ((struct jit_site *)site)->location))
		return false;
	g_tree_remove(jit->unnamed, address);
	return true;
}

void jit_set_forget(struct jit_set *set)
{
	for (GList *link = set->all.head; link; link = link->next)
		set->site_count -= g_hash_table_foreach_remove(
			((struct jit_code *)link->data)->sites, is_forgotten, link->data);
}

void jit_set_poll(struct jit_set *set)
{
	int64_t now = g_get_monotonic_time();

	if (now - set->last_poll < READ_PERIOD)
		return;
	set->last_poll = now;
	for (GList *link = set->all.head; link; link = link->next)
		if (has_unnamed(link->data))
			jit_code_catch_up(link->data);
}

void jit_set_finish(struct jit_set *set)
{
	int64_t deadline = g_get_monotonic_time() + FINAL_READ_TIME;

	for (GList *link = set->all.head; link; link = link->next)
		read_to_end(link->data, deadline);
}
