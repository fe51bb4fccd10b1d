#include "capture/trace_sink.h"

#include <string.h>

#include "capture/cgroups.h"
#include "capture/running.h"
#include "trace/secrets.h"

#define VSYSCALL_START UINT64_C(0xffffffffff600000)

struct trace_sink {
	struct trace_writer *writer;
	struct stacks *stacks;
	GHashTable *cgroups; /* ids to string ids */
};

struct trace_sink *trace_sink_create(struct trace_writer *writer, struct stacks *stacks)
{
	struct trace_sink *sink = g_new(struct trace_sink, 1);

	*sink = (struct trace_sink){writer, stacks, g_hash_table_new(NULL, NULL)};
	return sink;
}

void trace_sink_destroy(struct trace_sink *sink)
{
	if (!sink)
		return;
	g_hash_table_unref(sink->cgroups);
	g_free(sink);
}

static struct trace_writer *writer_of(void *context)
{
	return ((struct trace_sink *)context)->writer;
}

static void write_change(void *context, const struct change *change)
{
	trace_write_change(writer_of(context), change);
}

static uint32_t write_string(void *context, const char *text)
{
	return trace_write_string(writer_of(context), text);
}

static uint32_t write_file(void *context, const struct trace_file *file)
{
	return trace_write_file(writer_of(context), file);
}

static uint32_t write_actor(void *context, const char *name)
{
	uint32_t label = write_string(context, name);

	if (!label)
		return STACK_KERNEL;
	return trace_write_stack(writer_of(context),
				 &(struct trace_stack){.parent = STACK_KERNEL, .label = label});
}

static uint32_t write_cgroup(void *context, uint64_t id)
{
	GHashTable *cgroups = ((struct trace_sink *)context)->cgroups;
	void *string;

	if (!g_hash_table_lookup_extended(cgroups, GSIZE_TO_POINTER(id), NULL, &string)) {
		g_autofree char *path = cgroup_path(id);

		string = GUINT_TO_POINTER(write_string(context, path));
		g_hash_table_insert(cgroups, GSIZE_TO_POINTER(id), string);
	}
	return GPOINTER_TO_UINT(string);
}

static uint32_t write_command(void *context, uint32_t pid)
{
	size_t size = 0;
	g_autofree char *arguments = running_arguments((pid_t)pid, &size);
	g_autofree char *command = arguments ? secrets_mask_cmdline(arguments, size) : NULL;

	return write_string(context, command);
}

static void end_space(void *context, uint32_t space)
{
	stacks_forget_space(((struct trace_sink *)context)->stacks, space);
}

/* Every 64-bit process has the same one as we do, or none. */
static bool find_vsyscall(struct trace_sink *sink, struct region *region)
{
	g_autofree char *maps = NULL;

	if (!g_file_get_contents("/proc/self/maps", &maps, NULL, NULL) ||
	    !strstr(maps, "[vsyscall]"))
		return false;
	*region = (struct region){.start = VSYSCALL_START,
				  .end = VSYSCALL_START + PAGE_BYTES,
				  .flags = REGION_EXEC |
					   (strstr(maps, "ffffffffff601000 r") ? REGION_READ : 0),
				  .label = write_string(sink, "[vsyscall]")};
	return true;
}

struct resolver *trace_sink_create_resolver(struct trace_sink *sink)
{
	struct resolver_sink calls = {.context = sink,
				      .change = write_change,
				      .string = write_string,
				      .file = write_file,
				      .actor = write_actor,
				      .cgroup = write_cgroup,
				      .command = write_command,
				      .space_ended = end_space};
	struct region vsyscall;

	return resolver_create(&calls, find_vsyscall(sink, &vsyscall) ? &vsyscall : NULL);
}
