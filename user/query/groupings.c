#include "query/groupings.h"

#include "query/stacks/frames.h"

static char *region_label(const struct trace *trace, const struct group *group)
{
	return g_strdup(group->region ? group->region : region_name(trace, NULL));
}

static char *thread_label(const struct trace *trace, const struct group *group)
{
	const struct trace_process *process = group->process;
	const char *name;

	if (!group->tid && group->stack && group->stack < STACK_FIRST_FREE)
		return g_strdup(trace_string(trace, trace_stack(trace, group->stack).label));
	if (!group->tid)
		return g_strdup("[no thread]");
	name = group->tid == process->pid ? NULL : trace_thread_name(trace, process, group->tid);
	return g_strdup_printf("%s [tid %u]", name ? name : process->latest->comm, group->tid);
}

static char *process_label(const struct trace *trace G_GNUC_UNUSED, const struct group *group)
{
	return g_strdup_printf("[pid %s]", group->process->pid_text);
}

static char *service_label(const struct trace *trace G_GNUC_UNUSED, const struct group *group)
{
	return g_strdup(group->service->name);
}

const struct grouping_definition groupings[BY_COUNT] = {
	[BY_TOUCH] = {.name = "touch", .heading = "Call site"},
	[BY_MAP] = {"map", "Mapped by", .fields = BLAME_MAPPER},
	[BY_REGION] = {"region", "Region", BLAME_REGION, .label = region_label},
	[BY_THREAD] = {"thread", "Thread", BLAME_THREAD, .is_per_process = true,
		       .label = thread_label},
	[BY_PROCESS] = {"process", "Process", .is_per_process = true, .shows_comm = true,
			.label = process_label},
	[BY_HOLDER] = {"holder", "Holder", .fields = BLAME_HOLDER},
	[BY_SERVICE] = {"service", "Service", .is_per_service = true, .label = service_label},
};

struct group group_of(enum grouping by, const struct trace_process *process,
		      const struct trace_service *service, const struct blame *blame,
		      bool keeps_stack)
{
	const struct grouping_definition *grouping = &groupings[by];
	struct group group = {
		.process = grouping->is_per_process ? process : NULL,
		.service = grouping->is_per_service ? service : NULL,
		.stack = grouping->fields & BLAME_MAPPER ? blame->mapper : blame->toucher,
		.tid = grouping->fields & BLAME_THREAD ? blame->tid : 0,
	};

	if (grouping->fields & BLAME_PART && group.stack != STACK_BEFORE_TRACING)
		group.region = parts[blame->part].label;
	if (!group.stack && !group.region)
		group.stack = STACK_UNATTRIBUTED;
	if (grouping->fields & BLAME_REGION ||
	    (!grouping->label && group.stack == STACK_BEFORE_TRACING))
		group.region = blame->region;
	if (grouping->label && !keeps_stack && group.stack >= STACK_FIRST_FREE)
		group.stack = STACK_NONE;
	return group;
}

char *group_leaf(const struct trace *trace, enum grouping by, const struct group *group)
{
	return groupings[by].label ? groupings[by].label(trace, group) : g_strdup(group->region);
}
