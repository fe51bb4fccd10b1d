/* What is known of each address of a module's code. */
#include "symbols/module_sites.h"

#include "symbols/module_state.h"
#include "symbols/unwind/debug_frame.h"
#include "symbols/unwind/infer.h"

#define MAX_INDEX_BYTES (24U << 20)
#define MAX_MODULE_SITE_BYTES (MAX_SITE_BYTES / 4)
#define SITE_BYTES 64

void module_drop_frames(struct module *module)
{
	module->set->index_bytes -= eh_frame_bytes(&module->frames);
	eh_frame_clear(&module->frames);
}

static void charge(struct module *module, size_t bytes)
{
	module->site_bytes += bytes;
	module->set->site_bytes += bytes;
}

static bool is_full(const struct module *module)
{
	return module->site_bytes > MAX_MODULE_SITE_BYTES ||
	       module->set->site_bytes > MAX_SITE_BYTES;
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

static void make_room_for_index(const struct module *module)
{
	struct module_set *set = module->set;

	for (GList *link = set->open.head; link && set->index_bytes > MAX_INDEX_BYTES;
	     link = link->next)
		if (link->data != module)
			module_drop_frames(link->data);
}

/* Each section is loaded when it is first needed. */
static enum rule_search find_rule(struct module *module, struct rule *rule, uint64_t address)
{
	struct eh_frame *frames = &module->frames;
	size_t held = eh_frame_bytes(frames);

	if (!frames->rows) {
		make_room_for_index(module);
		eh_frame_load(frames, module->fd, &module->layout);
	}

	enum rule_search found = rule_find(rule, frames, address);

	if (found == FOUND_NOTHING && !frames->debug_rows) {
		make_room_for_index(module);
		eh_frame_add_debug(frames, debug_frame_read(module->fd, &module->layout,
							    module->root, module->file.path));
		found = rule_find(rule, frames, address);
	}
	module->set->index_bytes += eh_frame_bytes(frames) - held;
	return found;
}

static struct code_hints inspect_code(const struct module *module, uint64_t offset)
{
	uint8_t code[2 * CODE_MARGIN + 1] = {0};

	if (file_read(module->fd, code, sizeof(code), offset - CODE_MARGIN) <= CODE_MARGIN)
		return (struct code_hints){0};
	return processor_inspect_code(code, module->layout.is_32_bit);
}

static void read_site(struct module *module, struct code_site *site, uint64_t offset)
{
	struct rule rule;
	enum rule_search found;

	g_queue_unlink(&module->set->open, &module->open_link);
	g_queue_push_tail_link(&module->set->open, &module->open_link);
	found = find_rule(module, &rule, elf_layout_address(&module->layout, offset));
	/* A location from before the file could be read has no name. */
	*site = (struct code_site){.rule = intern_rule(module, &rule),
				   .starts_function = found == FOUND_AT_START,
				   .is_go = found == FOUND_IN_GO,
				   .hints = inspect_code(module, offset)};
}

struct code_site *module_site(struct module *module, uint64_t offset, const struct code_view *view,
			      uint64_t start, uint64_t end)
{
	struct code_site *site = g_hash_table_lookup(module->sites, GSIZE_TO_POINTER(offset));

	if (site && site->rule)
		return site;
	if (is_full(module))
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
	if (module->fd < 0)
		return site;

	struct code_site unread = *site;

	read_site(module, site, offset);
	if (!module_is_intact(module))
		*site = unread;
	return site;
}

/* An answer from the machine code. These share the table of sites, with keys that no offset has. */
struct answer {
	const struct rule *rule;
	enum call_check check;
	bool keeps_frame_pointers;
};

enum question { RULE_IF_INTERRUPTED = 1, RULE_AFTER_CALL, FRAME_POINTERS, CALL_TO };

/* Null if it is not known, and cannot be found out. `*is_new` asks the caller to fill it in. */
static struct answer *find_answer(struct module *module, enum question question, uint64_t subject,
				  bool *is_new)
{
	void *key = GSIZE_TO_POINTER((uint64_t)question << 60 | subject << 4 >> 4);
	struct answer *answer = g_hash_table_lookup(module->sites, key);

	*is_new = false;
	if (answer || is_full(module))
		return answer;
	if (module->is_parked)
		module_open(module, &module->file, &(struct code_view){.root = module->root});
	if (module->fd < 0)
		return NULL;
	*is_new = true;
	answer = g_new0(struct answer, 1);
	g_hash_table_insert(module->sites, key, answer);
	charge(module, SITE_BYTES);
	return answer;
}

static const struct rule *infer(struct module *module, uint64_t address, bool made_call)
{
	struct code *code = code_create(module->fd, &module->layout);
	struct rule rule = {RULE_NONE};

	infer_rule(&rule, code, address + made_call, made_call);
	code_destroy(code);
	return rule.kind == RULE_NONE || !module_is_intact(module) ? NULL
								   : intern_rule(module, &rule);
}

const struct rule *module_inferred_rule(const struct raw_frame *frame, bool made_call)
{
	struct module *module = frame->module;
	struct answer *answer;
	bool is_new;

	/* Where Go's table gives no rule, the code switches stacks. */
	if (!module || !frame->site || !frame->site->rule || frame->site->is_go)
		return NULL;
	answer = find_answer(module, made_call ? RULE_AFTER_CALL : RULE_IF_INTERRUPTED,
			     frame->offset, &is_new);
	if (is_new)
		answer->rule = infer(module, elf_layout_address(&module->layout, frame->offset),
				     made_call);
	return answer ? answer->rule : NULL;
}

bool module_may_keep_frame_pointers(const struct raw_frame *frame)
{
	struct module *module = frame->module;
	struct answer *answer = NULL;
	bool is_new = false;

	if (module && frame->site && frame->site->rule)
		answer = find_answer(module, FRAME_POINTERS, frame->offset, &is_new);
	if (is_new) {
		struct code *code = code_create(module->fd, &module->layout);

		answer->keeps_frame_pointers = infer_frame_pointers(
			code, elf_layout_address(&module->layout, frame->offset));
		code_destroy(code);
	}
	return !answer || answer->keeps_frame_pointers;
}

/* `callee` is 0 if it is in another file. */
static enum call_check check_call(struct module *module, uint64_t caller, uint64_t callee)
{
	struct code *code = code_create(module->fd, &module->layout);
	struct instruction call = code_call_before(code, caller + 1);
	enum call_check check = call.operation == OP_CALL_INDIRECT ? CALL_FITS : CALL_UNCHECKED;

	if (call.operation == OP_CALL)
		check = infer_may_reach(code, call.target, callee) ? CALL_FITS : CALL_ELSEWHERE;
	code_destroy(code);
	return module_is_intact(module) ? check : CALL_UNCHECKED;
}

enum call_check module_check_call(const struct raw_frame *caller, const struct raw_frame *callee)
{
	struct module *module = caller->module;
	uint64_t inner = module == callee->module ? callee->offset : 0;
	struct answer *answer;
	bool is_new;

	if (!callee->module || caller->is_planted)
		return CALL_UNCHECKED;
	/* An unknown address may be anything, so frame pointers have the better claim. */
	if (!module)
		return caller->site || !module_may_keep_frame_pointers(callee) ? CALL_FITS
									       : CALL_UNCHECKED;
	if (!caller->site || !caller->site->rule)
		return CALL_UNCHECKED;
	if (caller->site->rule->is_signal)
		return CALL_FITS;
	answer = find_answer(module, CALL_TO, caller->offset << 30 ^ inner, &is_new);
	if (is_new)
		answer->check =
			check_call(module, elf_layout_address(&module->layout, caller->offset),
				   inner ? elf_layout_address(&module->layout, inner) : 0);
	return answer ? answer->check : CALL_UNCHECKED;
}
