#include "capture/descriptions.h"

#include <string.h>

#include "capture/cgroups.h"
#include "trace/secrets.h"

#define VSYSCALL_START UINT64_C(0xffffffffff600000)

struct descriptions {
	struct trace_writer *writer;
	struct stacks *stacks;
	GHashTable *cgroups; /* ids to string ids */
};

struct descriptions *descriptions_create(struct trace_writer *writer, struct stacks *stacks)
{
	struct descriptions *descriptions = g_new(struct descriptions, 1);

	*descriptions = (struct descriptions){writer, stacks, g_hash_table_new(NULL, NULL)};
	return descriptions;
}

void descriptions_destroy(struct descriptions *descriptions)
{
	if (!descriptions)
		return;
	g_hash_table_unref(descriptions->cgroups);
	g_free(descriptions);
}

static struct trace_writer *writer_of(void *context)
{
	return ((struct descriptions *)context)->writer;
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
	GHashTable *cgroups = ((struct descriptions *)context)->cgroups;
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
	g_autofree char *path = g_strdup_printf("/proc/%u/cmdline", pid);
	g_autofree char *arguments = NULL, *command = NULL;
	size_t size;

	if (!g_file_get_contents(path, &arguments, &size, NULL))
		return 0;
	command = secrets_mask_cmdline(arguments, size);
	return write_string(context, command);
}

static void end_space(void *context, uint32_t space)
{
	stacks_forget_space(((struct descriptions *)context)->stacks, space);
}

/* Every 64-bit process has the same one as we do, or none. */
static bool find_vsyscall(struct descriptions *descriptions, struct region *region)
{
	g_autofree char *maps = NULL;

	if (!g_file_get_contents("/proc/self/maps", &maps, NULL, NULL) ||
	    !strstr(maps, "[vsyscall]"))
		return false;
	*region = (struct region){.start = VSYSCALL_START,
				  .end = VSYSCALL_START + PAGE_BYTES,
				  .flags = REGION_EXEC |
					   (strstr(maps, "ffffffffff601000 r") ? REGION_READ : 0),
				  .label = write_string(descriptions, "[vsyscall]")};
	return true;
}

struct resolver *descriptions_create_resolver(struct descriptions *descriptions)
{
	struct resolver_sink sink = {.context = descriptions,
				     .change = write_change,
				     .string = write_string,
				     .file = write_file,
				     .actor = write_actor,
				     .cgroup = write_cgroup,
				     .command = write_command,
				     .space_ended = end_space};
	struct region vsyscall;

	return resolver_create(&sink, find_vsyscall(descriptions, &vsyscall) ? &vsyscall : NULL);
}
