/* What is known of each address of a module's code. */
#include "symbols/module_state.h"

#define MAX_INDEX_BYTES (24U << 20)
#define MAX_MODULE_SITE_BYTES (MAX_SITE_BYTES / 4)
#define SITE_BYTES 64

void module_drop_frames(struct module *module)
{
	module->set->index_bytes -= eh_frame_bytes(&module->frames);
	g_clear_pointer(&module->frames.rows, g_array_unref);
}

static void charge(struct module *module, size_t bytes)
{
	module->site_bytes += bytes;
	module->set->site_bytes += bytes;
}

static const struct rule *intern_rule(struct module *module, const struct rule *rule)
{
	size_t size = offsetof(struct rule, values) + rule->changed_count * sizeof(rule->values[0]);
	g_autoptr(GBytes) bytes = g_bytes_new(rule, size);
	GBytes *shared = g_hash_table_lookup(module->rules, bytes);

	if (!shared) {
		shared = g_bytes_ref(bytes);
		g_hash_table_add(module->rules, shared);
		charge(module, size + SITE_BYTES);
	}
	return g_bytes_get_data(shared, NULL);
}

static void load_frames(struct module *module)
{
	struct module_set *set = module->set;

	for (GList *link = set->open.head; link && set->index_bytes > MAX_INDEX_BYTES;
	     link = link->next)
		module_drop_frames(link->data);
	eh_frame_load(&module->frames, module->fd, &module->layout);
	set->index_bytes += eh_frame_bytes(&module->frames);
}

static void read_site(struct module *module, struct code_site *site, uint64_t offset)
{
	struct rule rule;
	bool is_first;

	g_queue_unlink(&module->set->open, &module->open_link);
	g_queue_push_tail_link(&module->set->open, &module->open_link);
	if (!module->frames.rows)
		load_frames(module);
	is_first = rule_find(&rule, &module->frames, elf_layout_address(&module->layout, offset));
	/* A location from before the file could be read has no name. */
	*site = (struct code_site){.rule = intern_rule(module, &rule),
				   .starts_function = is_first,
				   .hints = processor_inspect_code(module->fd, offset)};
}

struct code_site *module_site(struct module *module, uint64_t offset, const struct code_view *view,
			      uint64_t start, uint64_t end)
{
	struct code_site *site = g_hash_table_lookup(module->sites, GSIZE_TO_POINTER(offset));

	if (site && site->rule)
		return site;
	if (module->site_bytes > MAX_MODULE_SITE_BYTES || module->set->site_bytes > MAX_SITE_BYTES)
		return site;
	if (!site) {
		site = g_new0(struct code_site, 1);
		g_hash_table_insert(module->sites, GSIZE_TO_POINTER(offset), site);
		charge(module, SITE_BYTES);
	}
	if (module->fd < 0 && !module->is_unreachable) {
		struct code_mapping mapping = module->file;

		mapping.start = start;
		mapping.end = end;
		module_open(module, &mapping, view);
	}
	if (module->fd >= 0)
		read_site(module, site, offset);
	return site;
}
