#include "symbols/module_state.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include "symbols/files/descriptors.h"
#include "symbols/files/remote.h"
#include "symbols/shared_location.h"

#define MAX_IDLE_MODULES 1024
/* Half of them may be with the namer, and two may be vDSOs. Neither can be parked. */
#define MIN_OPEN_FILES 6
#define MAX_OPEN_FILES 4096
/* An open file keeps its file system from being unmounted. */
#define IDLE_FILE_LIFETIME (5 * G_TIME_SPAN_SECOND)
#define MAX_COPY_BYTES (1U << 20)
#define MAX_ALL_COPY_BYTES (16U << 20)
#define MAX_MEMBER_OFFSETS 4096

static guint hash_identity(const void *key)
{
	const struct code_mapping *file = key;

	return file->version.inode ^ file->size ^ file->version.changed ^ file->base >> PAGE_SHIFT;
}

static bool same_inode(const struct code_mapping *a, const struct code_mapping *b)
{
	return a->version.device == b->version.device && a->version.inode == b->version.inode &&
	       a->size == b->size && a->base == b->base;
}

static bool same_hashes(const struct code_mapping *a, const struct code_mapping *b)
{
	for (int i = 0; i < FILE_SAMPLES; i++)
		if (a->version.hashes[i] && b->version.hashes[i] &&
		    a->version.hashes[i] != b->version.hashes[i])
			return false;
	return true;
}

/* The hashes tell apart what was written within one tick of the clock. */
static gboolean same_identity(const void *left, const void *right)
{
	const struct code_mapping *a = left, *b = right;

	return same_inode(a, b) && a->modified == b->modified &&
	       a->version.changed == b->version.changed && same_hashes(a, b);
}

/* Returns the descriptor, which is the module's no more. */
static int take_descriptor(struct module *module)
{
	int fd = module->fd;

	g_queue_unlink(&module->set->open, &module->open_link);
	module_drop_frames(module);
	module->fd = -1;
	return fd;
}

static void close_module(struct module *module)
{
	if (module->fd >= 0)
		close(take_descriptor(module));
	file_drop_parked(&module->parked);
	module->set->copy_bytes -= module->is_copy ? module->file.size : 0;
	module->is_parked = module->is_copy = module->is_stale = false;
	g_clear_pointer(&module->root, root_unref);
}

static void make_room_for_file(struct module_set *set)
{
	for (GList *link = set->open.head; link && set->open.length >= set->max_open;) {
		struct module *module = link->data;

		link = link->next;
		if (module->job.queries || mapping_is_vdso(&module->file))
			continue;
		module->parked = file_park(take_descriptor(module));
		module->is_parked = true;
	}
}

/*
 * Names are looked up later, when a plug-in may have been overwritten by its next build. So a small
 * file that someone seems to be working on is copied. A uprobe needs the sampler's own file.
 */
static void copy_if_small(struct module *module)
{
	const struct code_mapping *file = &module->file;
	int copy;

	if (module->is_copy || !module->layout.is_elf || module_is_sampler(module) || !file->size ||
	    file->size > MAX_COPY_BYTES ||
	    module->set->copy_bytes + file->size > MAX_ALL_COPY_BYTES ||
	    file->version.changed / 1000 < g_get_real_time() - G_TIME_SPAN_DAY ||
	    g_str_has_prefix(file->path, "/usr/lib"))
		return;
	copy = mapped_file_copy(module->fd, file->size);
	if (copy < 0)
		return;
	if (module_is_intact(module)) {
		dup3(copy, module->fd, O_CLOEXEC);
		module->is_copy = true;
		module->set->copy_bytes += file->size;
	}
	close(copy);
}

static void read_headers(struct module *module)
{
	elf_layout_read_at(&module->layout, module->fd, module->file.base);
	if (!module->file.base)
		module->interpreter = interpreter_identify(module->fd, &module->layout);
	/* The vDSO's entry point is for system calls. No thread starts there. */
	if (mapping_is_vdso(&module->file))
		module->layout.entry = 0;
	module->was_read = module_is_intact(module);
	/* The next build's ID would get these addresses its names afterwards. */
	if (!module->was_read) {
		module->layout = (struct elf_layout){0};
		module->interpreter = (struct interpreter){0};
	}
}

static void note_outage(struct module *module)
{
	module->awaited = remote_take_failure() ?: module->awaited;
}

static void find_file(struct module *module, const struct code_mapping *mapping,
		      const struct code_view *view)
{
	struct code_mapping wanted = *mapping;
	struct root *root;
	int fd;

	wanted.version = module->file.version;
	remote_take_failure();
	fd = mapped_file_open(&wanted, view, module->set->roots, &root);
	if (fd < 0)
		note_outage(module);
	module->file.version = wanted.version;
	if (fd < 0 && module->is_parked && !module->awaited)
		shortage_note(EMFILE);
	root = fd < 0 ? NULL : root_ref(root);
	close_module(module);
	module->fd = fd;
	module->root = root;
	module->checked = wanted.version.changed;
}

void module_open(struct module *module, const struct code_mapping *mapping,
		 const struct code_view *view)
{
	struct module_set *set = module->set;
	bool was_missed = module->is_unreachable && g_hash_table_size(module->sites);

	make_room_for_file(set);
	module->fd = file_unpark(&module->parked);
	if (module->fd < 0)
		find_file(module, mapping, view);
	module->is_parked = false;
	module->is_unreachable = module->fd < 0;
	if (module->is_unreachable)
		return;
	g_queue_push_tail_link(&set->open, &module->open_link);
	if (was_missed)
		set->sink->invalidate(set->sink->context);
	if (!module->was_read)
		read_headers(module);
	copy_if_small(module);
}

bool module_is_intact(struct module *module)
{
	if (module->is_copy || mapping_is_vdso(&module->file))
		return true;
	remote_take_failure();
	if (!module->is_stale && mapped_file_is_intact(module->fd, &module->file, &module->checked))
		return true;
	note_outage(module);
	module->is_stale = true;
	if (!module->job.queries) {
		/* Another container may still have the file, and the worker must read it anew. */
		close_module(module);
		module->job.serial = 0;
	}
	return false;
}

static struct module *module_create(struct module_set *set, const struct code_mapping *file)
{
	struct module *module = g_new(struct module, 1);

	*module = (struct module){
		.set = set,
		.references = 1,
		.file = *file,
		.fd = -1,
		.open_link.data = module,
		.idle_link.data = module,
		.sites = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.rules = g_hash_table_new_full(g_bytes_hash, g_bytes_equal,
					       (GDestroyNotify)g_bytes_unref, NULL),
		.unnamed = g_array_new(false, false, sizeof(struct name_query)),
	};
	module->file.path = g_strdup(file->path);
	module->file.copy = NULL;
	g_hash_table_insert(set->modules, &module->file, module);
	return module;
}

static void module_destroy(void *data)
{
	struct module *module = data;

	close_module(module);
	module->set->site_bytes -= module->site_bytes;
	g_clear_pointer(&module->job.queries, g_array_unref);
	g_array_unref(module->unnamed);
	g_clear_pointer(&module->members, g_hash_table_unref);
	g_hash_table_unref(module->sites);
	g_hash_table_unref(module->rules);
	g_free((char *)module->file.path);
	g_free(module);
}

struct module_set *module_set_create(const struct symbols_sink *sink, const struct root_set *roots,
				     struct namer *namer, unsigned descriptors)
{
	struct module_set *set = g_new(struct module_set, 1);

	*set = (struct module_set){
		.sink = sink,
		.roots = roots,
		.namer = namer,
		.modules =
			g_hash_table_new_full(hash_identity, same_identity, NULL, module_destroy),
		.max_open = CLAMP(descriptors, MIN_OPEN_FILES, MAX_OPEN_FILES),
	};
	return set;
}

void module_set_destroy(struct module_set *set)
{
	if (!set)
		return;
	g_hash_table_unref(set->modules);
	g_queue_clear(&set->waiting);
	g_free(set);
}

static bool holds_jit_code(const struct module *module)
{
	if (module->was_read)
		return !module->layout.is_elf;
	return module->file.is_shared || g_str_has_prefix(module->file.path, "/memfd:") ||
	       g_str_equal(module->file.path, "/dev/zero") ||
	       g_str_equal(module->file.path, "/anon_hugepage");
}

/* Deleting a file changes its ctime, and so its identity. It may be open by the earlier one. */
static struct module *find_earlier(struct module_set *set, const struct code_mapping *file)
{
	for (GList *link = set->open.head; link; link = link->next) {
		struct module *module = link->data;

		if (same_inode(&module->file, file) && same_hashes(&module->file, file) &&
		    mapped_file_hashes_suffice(&file->version, &module->layout))
			return module_ref(module);
	}
	return NULL;
}

static struct module *open_module(struct module_set *set, const struct code_mapping *mapping,
				  const struct code_view *view)
{
	const struct code_mapping vdso = {.path = mapping->path,
					  .version.device = view->owner.is_32_bit};
	const struct code_mapping *file = mapping_is_vdso(mapping) ? &vdso : mapping;
	struct module *module = g_hash_table_lookup(set->modules, file), *earlier;

	module = module ? module_ref(module) : module_create(set, file);
	if (module->fd < 0 && !module->parked)
		module_open(module, mapping, view);
	if (!module->was_read && (earlier = find_earlier(set, file))) {
		module_unref(module);
		return earlier;
	}
	return module;
}

/* Where the library starts that is mapped from within a larger file, or 0. */
static uint64_t find_member(struct module *whole, const struct code_mapping *mapping,
			    const struct code_view *view)
{
	void *offset = GSIZE_TO_POINTER(mapping->offset), *base;

	/* JIT compilers share their files' pages, and loaders do not. */
	if (!whole->was_read || mapping->is_shared || !mapping->offset ||
	    mapping->offset >= mapping->size || elf_layout_maps(&whole->layout, mapping->offset))
		return 0;
	if (!whole->members)
		whole->members = g_hash_table_new(NULL, NULL);
	if (g_hash_table_lookup_extended(whole->members, offset, NULL, &base))
		return GPOINTER_TO_SIZE(base);
	if (whole->fd < 0)
		module_open(whole, mapping, view);
	if (whole->fd < 0 || g_hash_table_size(whole->members) == MAX_MEMBER_OFFSETS)
		return 0;
	base = GSIZE_TO_POINTER(elf_layout_find_member(whole->fd, mapping->offset));
	g_hash_table_insert(whole->members, offset, base);
	return GPOINTER_TO_SIZE(base);
}

struct module *module_get(struct module_set *set, const struct code_mapping *mapping,
			  const struct code_view *view)
{
	struct module *module = open_module(set, mapping, view);
	struct code_mapping member = *mapping;

	member.base = find_member(module, mapping, view);
	if (member.base) {
		module_unref(module);
		module = open_module(set, &member, view);
	}
	if (holds_jit_code(module)) {
		close_module(module);
		g_clear_pointer(&module, module_unref);
	}
	return module;
}

struct module *module_ref(struct module *module)
{
	if (module->references++ == 0)
		g_queue_unlink(&module->set->idle, &module->idle_link);
	return module;
}

void module_unref(struct module *module)
{
	if (!module || --module->references)
		return;

	struct module_set *set = module->set;

	module->idle_since = g_get_monotonic_time();
	g_queue_push_tail_link(&set->idle, &module->idle_link);
	while (set->idle.length > MAX_IDLE_MODULES ||
	       (set->idle.length && set->site_bytes > MAX_SITE_BYTES / 2)) {
		struct module *oldest = g_queue_pop_head_link(&set->idle)->data;

		g_hash_table_remove(set->modules, &oldest->file);
	}
}

bool module_is_sampler(const struct module *module)
{
	return module && module->layout.sampler.probe;
}

struct found_sampler module_sampler(const struct module *module, const struct code_mapping *mapping)
{
	uint64_t bias = mapping->start - elf_layout_address(&module->layout, mapping->offset);

	return (struct found_sampler){module->fd, bias + module->layout.sampler.state};
}

struct interpreter module_interpreter(const struct module *module, uint64_t address,
				      uint64_t offset)
{
	struct interpreter interpreter = module->interpreter;

	interpreter.loop += address - elf_layout_address(&module->layout, offset);
	return interpreter;
}

static void ask_for_name(struct module *module, struct name_query query)
{
	if (!module->unnamed->len && !module->job.queries)
		g_queue_push_tail(&module->set->waiting, module_ref(module));
	g_array_append_val(module->unnamed, query);
}

static uint32_t write_module(const struct module *module)
{
	const struct code_mapping *file = &module->file;
	g_autofree char *path = file->base
					? g_strdup_printf("%s@0x%" PRIx64, file->path, file->base)
					: g_strdup(file->path);

	return trace_write_module(module->set->sink->writer,
				  &(struct trace_module){path, module->layout.build_id,
							 module->interpreter.name,
							 module->interpreter.unread});
}

uint32_t module_location(const struct raw_frame *frame)
{
	struct module *module = frame->module;
	struct trace_writer *writer = module->set->sink->writer;

	if (frame->site && trace_renew(writer, CATALOG_LOCATION, frame->site->location))
		return frame->site->location;
	if (!trace_renew(writer, CATALOG_MODULE, module->id))
		module->id = write_module(module);
	if (!frame->site)
		return shared_location(writer, module->id, TOO_MANY_LOCATIONS,
				       &module->overflow_location);

	uint64_t address = elf_layout_address(&module->layout, frame->offset);

	frame->site->location = trace_write_location(writer, module->id, address);
	if (module->fd >= 0 || module->is_parked)
		ask_for_name(module, (struct name_query){address, frame->site->location});
	return frame->site->location;
}

static void start_job(struct module *module)
{
	/* No process need have it mapped any more. */
	if (module->is_parked)
		module_open(module, &module->file, &(struct code_view){.root = module->root});
	if (module->fd < 0)
		g_array_set_size(module->unnamed, 0);
	module->job.context = module;
	module->job.fd = module->fd;
	module->job.root = module->root;
	module->job.path = module->file.path;
	module->job.layout = &module->layout;
	module->job.queries = module->unnamed;
	module->unnamed = g_array_new(false, false, sizeof(struct name_query));
	module->set->jobs++;
	namer_submit(module->set->namer, &module->job);
}

static void finish_job(struct module *module)
{
	module->set->jobs--;
	g_clear_pointer(&module->job.queries, g_array_unref);
	if (module->is_stale || module->job.sources != SOURCES_ALL)
		module_is_intact(module);
	if (module->unnamed->len)
		g_queue_push_tail(&module->set->waiting, module);
	else
		module_unref(module);
}

/* Its sites may have locations that got no name, or rules that could not be read. */
static void start_over_after_outage(G_GNUC_UNUSED void *file, void *data,
				    G_GNUC_UNUSED void *unused)
{
	struct module *module = data;

	if (!module->awaited || module->job.queries || remote_is_down(module->awaited))
		return;
	g_hash_table_remove_all(module->sites);
	g_hash_table_remove_all(module->rules);
	module->set->site_bytes -= module->site_bytes;
	module->site_bytes = 0;
	module->id = 0; /* the trace may lack its build ID */
	module->job.sources = SOURCES_ALL;
	module->is_unreachable = false;
	module->awaited = 0;
	module->set->sink->invalidate(module->set->sink->context);
}

static void sweep(struct module_set *set)
{
	int64_t now = g_get_monotonic_time();

	if (now - set->last_sweep < G_TIME_SPAN_SECOND)
		return;
	set->last_sweep = now;
	g_hash_table_foreach(set->modules, start_over_after_outage, NULL);
	for (GList *link = set->idle.head; link; link = link->next) {
		struct module *module = link->data;

		if (now - module->idle_since > IDLE_FILE_LIFETIME)
			close_module(module);
	}
}

static void write_lines(void *context, uint32_t location, const struct trace_line *lines,
			size_t count)
{
	struct module *module = context;

	if (module_is_intact(module))
		trace_write_lines(module->set->sink->writer, location, lines, count);
}

bool module_set_poll(struct module_set *set)
{
	for (struct name_job *job; (job = namer_collect(set->namer, write_lines));)
		finish_job(job->context);
	while (set->waiting.length && set->jobs < set->max_open / 2)
		start_job(g_queue_pop_head(&set->waiting));
	sweep(set);
	return set->jobs > 0;
}
