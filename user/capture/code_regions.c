#include "capture/code_regions.h"

#include "resolve/resolver.h"

bool code_regions_observe(struct code_map *code, const struct region_event *event,
			  struct found_sampler *sampler)
{
	bool is_file = event->mapping & MAPPING_FILE;
	g_autofree char *path = NULL;
	struct code_mapping mapping;

	if (!(event->vm_flags & VM_EXEC)) {
		code_map_remove(code, event->start, event->end);
		return false;
	}
	if (is_file || !strcmp(event->label, "[vdso]"))
		path = is_file ? region_event_path(event) : g_strdup(event->label);
	mapping = (struct code_mapping){
		.start = event->start,
		.end = event->end,
		.offset = event->offset,
		.path = path,
		.inode = event->inode,
		.size = event->size,
		.modified = event->modified,
		.version = is_file ? event->version : (struct file_version){0},
		.is_shared = event->vm_flags & VM_MAYSHARE,
		.is_late = !(event->head.flags & SCAN_RENEWS_CODE),
		.copy = event->mapping & MAPPING_ORIGIN ? &event->copy : NULL,
		.may_be_copy = event->mapping & MAPPING_AFTER_ORIGIN};
	code_map_add(code, &mapping);
	return !mapping.copy && code_map_find_sampler(code, &mapping, sampler);
}
