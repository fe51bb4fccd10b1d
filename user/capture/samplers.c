#include "capture/samplers.h"

#include <sys/stat.h>
#include <unistd.h>

#include "containers/interner.h"
#include "symbols/files/elf_layout.h"
#include "symbols/files/proc.h"
#include "symbols/files/remote.h"

/* Any process can bring a file that claims to be a sampler, and a table of any size. */
#define MAX_FILES 64
#define MAX_ENTRIES (1 << 24)
#define ENTRIES_PER_READ 512

struct samplers {
	struct tracer *tracer;
	Interner *files; /* from a device and an inode to the time of the attach, or 0 */
};

struct samplers *samplers_create(struct tracer *tracer)
{
	struct samplers samplers = {tracer,
				    interner_create(2 * sizeof(uint64_t), sizeof(uint64_t))};

	return g_memdup2(&samplers, sizeof(samplers));
}

void samplers_destroy(struct samplers *samplers)
{
	if (samplers)
		interner_destroy(samplers->files);
	g_free(samplers);
}

static bool attach(struct tracer *tracer, int fd)
{
	struct elf_layout layout;
	struct elf_part probe, state;

	elf_layout_read(&layout, fd);
	probe = elf_layout_part(&layout, layout.sampler.probe);
	state = elf_layout_part(&layout, layout.sampler.state);
	return layout.sampler.probe && probe.size && state.size &&
	       tracer_attach_sampler(tracer, fd, probe.offset,
				     state.offset + offsetof(struct sampler_state, listeners));
}

uint64_t samplers_listen(struct samplers *samplers, int fd)
{
	struct stat file;
	uint64_t *since;
	bool is_new;

	if (!file_stat(fd, &file))
		return 0;
	since = interner_get(samplers->files, (uint64_t[]){file.st_dev, file.st_ino}, &is_new);
	/* To set a probe in a remote file, the kernel would wait for its server. */
	if (is_new && interner_count(samplers->files) <= MAX_FILES && !file_is_remote(fd) &&
	    attach(samplers->tracer, fd))
		*since = tracer_time(samplers->tracer);
	return *since;
}

static bool read_level(int memory, uint64_t address, uint64_t count, GArray *live)
{
	struct sampler_entry entries[ENTRIES_PER_READ];

	for (uint64_t done = 0; done < count; done += ENTRIES_PER_READ) {
		size_t size = MIN(count - done, ENTRIES_PER_READ) * sizeof(*entries);

		if (pread(memory, entries, size, (off_t)(address + done * sizeof(*entries))) !=
		    (ssize_t)size)
			return false;
		for (size_t i = 0; i < size / sizeof(*entries); i++)
			if (entries[i].address)
				g_array_append_val(live, entries[i]);
	}
	return true;
}

static GArray *read_table(int memory, uint64_t address, struct sampler_state *state)
{
	g_autoptr(GArray) live = g_array_new(FALSE, FALSE, sizeof(struct sampler_entry));
	uint64_t room = MAX_ENTRIES;

	if (pread(memory, state, sizeof(*state), (off_t)address) != sizeof(*state))
		return NULL;
	for (unsigned level = 0; level < SAMPLER_LEVELS; level++) {
		uint64_t count = state->levels[level].entries ? state->levels[level].count : 0;

		if (count > room || !read_level(memory, state->levels[level].entries, count, live))
			return NULL;
		room -= count;
	}
	return g_steal_pointer(&live);
}

GArray *sampler_read_table(pid_t pid, uint64_t address, struct sampler_state *state)
{
	int memory = proc_open_memory(pid);
	GArray *live = memory < 0 ? NULL : read_table(memory, address, state);

	if (memory >= 0)
		close(memory);
	return live;
}
