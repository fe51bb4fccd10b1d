#include "capture/trace_sink.h"

#include "arch/processor.h"
#include "capture/running.h"
#include "trace/secrets.h"

static struct trace_writer *writer_of(void *context)
{
	return ((struct trace_sink *)context)->writer;
}

static void append_change(void *context, const struct change *change)
{
	trace_write_change(writer_of(context), change);
}

static uint32_t intern_string(void *context, const char *text)
{
	return trace_write_string(writer_of(context), text);
}

static uint32_t intern_file(void *context, const struct trace_file *file)
{
	return trace_write_file(writer_of(context), file);
}

static uint32_t intern_actor(void *context, const char *name)
{
	return trace_write_label(writer_of(context), STACK_KERNEL, name);
}

static uint32_t intern_sampler(void *context)
{
	return trace_write_label(writer_of(context), STACK_NONE, SAMPLER_LABEL);
}

static uint32_t intern_cgroup(void *context, uint64_t id)
{
	return cgroup_log_follow(((struct trace_sink *)context)->cgroups, id);
}

static char *read_command(uint32_t pid)
{
	size_t size = 0;
	g_autofree char *arguments = running_arguments((pid_t)pid, &size);

	return secrets_mask_cmdline(arguments, size);
}

static void forget_code(void *context, uint32_t space)
{
	stacks_forget_space(((struct trace_sink *)context)->stacks, space);
}

void trace_sink_renew(struct trace_sink *sink, const struct resolver *resolver)
{
	g_autoptr(GArray) stacks = resolver_held_stacks(resolver);

	intern_string(sink, processor_gate_page().label);
	for (guint i = 0; i < stacks->len; i++)
		trace_renew(sink->writer, CATALOG_STACK, g_array_index(stacks, uint32_t, i));
}

struct resolver *trace_sink_create_resolver(struct trace_sink *sink)
{
	struct resolver_sink calls = {.context = sink,
				      .change = append_change,
				      .string = intern_string,
				      .file = intern_file,
				      .actor = intern_actor,
				      .sampler = intern_sampler,
				      .cgroup = intern_cgroup,
				      .command = read_command,
				      .space_ended = forget_code};
	struct gate_page gate = processor_gate_page();
	struct region region = {.start = gate.address,
				.end = gate.address + PAGE_BYTES,
				.flags = REGION_EXEC | (gate.is_readable ? REGION_READ : 0),
				.label = intern_string(sink, gate.label)};

	return resolver_create(&calls, gate.label ? &region : NULL);
}
