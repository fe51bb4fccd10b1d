#include "report/maps/writers.h"

#include "report/encode/json.h"
#include "text/region_mode.h"

static const char *const role_names[] = {
	[ROLE_THREAD_STACK] = "thread_stack",
	[ROLE_STACK_GUARD] = "stack_guard",
	[ROLE_MALLOC_ARENA] = "malloc_arena",
};

static void write_file(struct json *json, const struct trace *trace, const struct region *region)
{
	struct trace_file file = trace_file(trace, region->file);

	json_begin_object(json, "file");
	json_string(json, "path", file.path);
	json_int(json, "offset", (int64_t)region->offset);
	json_int(json, "major", file.major);
	json_int(json, "minor", file.minor);
	json_int(json, "inode", (int64_t)file.inode);
	json_end_object(json);
}

static void write_filler(struct json *json, struct stack_texts *stacks, const char *name,
			 struct filler filler)
{
	if (!filler.bytes)
		return;
	json_begin_object(json, name);
	json_int(json, "bytes", filler.bytes);
	json_ready(json, "frames", stack_text(stacks, filler.stack));
	json_end_object(json);
}

static void write_owners(struct json *json, struct stack_texts *stacks,
			 const struct mapping *mapping)
{
	json_string(json, "role", role_names[mapping->role]);
	if (mapping->role_tid)
		json_int(json, "role_tid", mapping->role_tid);
	json_begin_object(json, "mapped_by");
	json_seconds(json, "time", mapping->region.time);
	json_int(json, "tid", mapping->region.tid);
	json_ready(json, "frames", stack_text(stacks, mapping->region.stack));
	json_end_object(json);
	write_filler(json, stacks, "filled_by", mapping->of_resident);
	write_filler(json, stacks, "swap_filled_by", mapping->of_swapped);
}

static void write_mapping(struct json *json, struct stack_texts *stacks, const struct maps *maps,
			  const struct mapping *mapping)
{
	const struct region *region = &mapping->region;

	json_begin_object(json, NULL);
	json_address(json, "start", region->start);
	json_address(json, "end", region->end);
	json_string(json, "mode", region_mode(region->flags).text);
	json_string(json, "name", region_name(maps->trace, region));
	json_int(json, "size_bytes", (int64_t)(region->end - region->start));
	json_int(json, "rss_bytes", mapping->resident);
	json_int(json, "dirty_bytes", mapping->dirty);
	json_int(json, "swap_bytes", mapping->swapped);
	if (region->file)
		write_file(json, maps->trace, region);
	if (maps->has_owners)
		write_owners(json, stacks, mapping);
	json_end_object(json);
}

static void write_process(struct json *json, struct stack_texts *stacks, const struct maps *maps,
			  const struct process_maps *process)
{
	json_begin_object(json, NULL);
	json_process(json, process->identity->process);
	json_string(json, "comm", process->identity->comm);
	json_string(json, "command", process->identity->command);
	json_int(json, "mapped_bytes", process->totals.mapped);
	json_int(json, "writable_private_bytes", process->totals.writable_private);
	json_int(json, "shared_bytes", process->totals.shared);
	json_int(json, "rss_bytes", process->totals.resident + process->totals.unplaced);
	json_int(json, "unplaced_bytes", process->totals.unplaced);
	json_int(json, "dirty_bytes", process->totals.dirty);
	json_int(json, "swap_bytes", process->totals.swapped);
	json_begin_array(json, "regions");
	for (guint i = 0; i < process->mappings->len; i++)
		write_mapping(json, stacks, maps,
			      &g_array_index(process->mappings, struct mapping, i));
	json_end_array(json);
	json_end_object(json);
}

void maps_write_json(const struct maps *maps, FILE *out)
{
	g_autoptr(StackTexts) stacks = stack_texts_create(maps->trace, render_json_frames);
	struct json json = {.out = out};

	json_begin_document(&json, maps->trace);
	json_seconds(&json, "time", maps->at.time);
	json_begin_array(&json, "processes");
	for (guint i = 0; i < maps->processes->len; i++)
		write_process(&json, stacks, maps,
			      &g_array_index(maps->processes, struct process_maps, i));
	json_end_array(&json);
	json_end_object(&json);
}
