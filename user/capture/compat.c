#include "capture/compat.h"

#include <bpf/btf.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "capture/requirements.h"
#include "control.h"
#include "newer_tracer.skel.h"
#include "tracer.skel.h"

/* Both builds declare the same in the same order, but a compiler may drop what one never uses. */
#define SAME_SIZE(part) (sizeof(struct tracer_bpf##part) == sizeof(struct newer_tracer_bpf##part))
_Static_assert(SAME_SIZE() && SAME_SIZE(__bss) && SAME_SIZE(__rodata), "one skeleton fits both");

struct tracer_bpf *compat_open_tracer(void)
{
	struct btf *kernel = btf__parse_raw(KERNEL_BTF);
	bool is_newer = kernel &&
			btf__find_by_name_kind(kernel, "bpf_rdonly_cast", BTF_KIND_FUNC) > 0 &&
			btf__find_by_name_kind(kernel, "task_rss_stat", BTF_KIND_STRUCT) < 0;

	btf__free(kernel);
	return is_newer ? (struct tracer_bpf *)newer_tracer_bpf__open() : tracer_bpf__open();
}

static bool attach_to_event(GPtrArray *links, const struct bpf_program *program, int cpu,
			    uint64_t kind)
{
	struct perf_event_attr attributes = {.type = PERF_TYPE_SOFTWARE,
					     .size = sizeof(attributes),
					     .config = kind,
					     .sample_period = 1};
	int fd = (int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	struct bpf_link *link = fd < 0 ? NULL : bpf_program__attach_perf_event(program, fd);

	if (link)
		g_ptr_array_add(links, link);
	return link || (fd < 0 && errno == ENODEV); /* the CPU is offline */
}

bool compat_attach(struct fault_end_hooks *hooks, const struct tracer_bpf *bpf, GError **error)
{
	const struct bpf_program *program = bpf->progs.on_fault_done;
	guint earlier = hooks->links->len;

	if (!bpf->bss->machine.needs_cache_hooks ||
	    (earlier && hooks->missed == bpf->bss->losses[LOSS_FAULT_END]))
		return true;
	for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++)
		if (!attach_to_event(hooks->links, program, cpu, PERF_COUNT_SW_PAGE_FAULTS_MIN) ||
		    !attach_to_event(hooks->links, program, cpu, PERF_COUNT_SW_PAGE_FAULTS_MAJ))
			return recorder_fail(error,
					     "cannot attach to the page-fault perf events: %s.",
					     g_strerror(errno));
	hooks->missed = bpf->bss->losses[LOSS_FAULT_END];
	/* Only now: it does no harm to hear of a fault's end twice. */
	g_ptr_array_remove_range(hooks->links, 0, earlier);
	return true;
}

bool compat_needs(const struct tracer_bpf *bpf, const struct bpf_program *program)
{
	return program != bpf->progs.on_switch || bpf->bss->machine.needs_cache_hooks;
}

bool compat_means_thread(int cause)
{
	return cause == EINVAL || cause == ENOENT;
}
