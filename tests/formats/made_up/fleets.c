/* What `--listen` must name, and what it must bound. */
#include "traces.h"

#define MIB_PAGES 256
#define CONTAINER "3f2a9c1d04be0123456789abcdef0123456789abcdef0123456789abcdef0123"

static struct process start_in(const char *cgroup, const char *comm)
{
	struct process process = start(NULL, 100 + last_process, comm);

	emit(&process, (struct change){CHANGE_PROCESS_RENAME,
				       .identity = {.comm = text(comm),
						    .command = text("app --private-word"),
						    .cgroup = text(cgroup)}});
	return process;
}

static void touch(const struct process *process, const char *function, unsigned mib)
{
	fill(process, call(STACK_NONE, function, "app.c", 1), mib * MIB_PAGES, MIB_PAGES);
}

/* Each function touches a MiB. */
void pods(void)
{
	static const char *const places[][2] = {
		{"systemd", "/kubepods.slice/kubepods-burstable.slice/"
			    "kubepods-burstable-pod0a1b2c3d_0000_4000_8000_123456789abc.slice/"
			    "cri-containerd-" CONTAINER ".scope"},
		{"cgroupfs",
		 "/kubepods/besteffort/pod0a1b2c3d-0000-4000-8000-123456789abc/" CONTAINER},
		{"colons", "/system.slice/containerd.service/"
			   "kubepods-pod0a1b2c3d_0000_4000_8000_123456789abc.slice:cri-"
			   "containerd:" CONTAINER},
		{"docker", "/system.slice/docker-" CONTAINER ".scope/system.slice/inner.service"},
		{"plain", "/system.slice/podman.service"},
	};
	g_autoptr(GString) huge = g_string_new(NULL);
	struct process process;

	for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
		process = start_in(places[i][1], places[i][0]);
		touch(&process, "load", 0);
	}
	process = start_in("/odd\"\\\n\xff", "alike");
	touch(&process, "a\nb", 0);
	touch(&process, "a\tb", 1);
	while (huge->len < 3000)
		g_string_append(huge, "€");
	touch(&process, huge->str, 2);
	touch(&process, g_string_append(huge, "2")->str, 3);
	process = start_in("/", "jit");
	fill(&process, below(STACK_NONE, trace_write_location(writer, 0, 0x7f12345678ab)), 0,
	     MIB_PAGES);
}

/* 20,000 processes, each with a name of its own. Every hundredth is larger, and the last the
 * largest. */
void many_programs(void)
{
	uint32_t load = call(STACK_NONE, "load", "app.c", 1),
		 log = call(STACK_NONE, "log", "app.c", 2);

	for (unsigned i = 1; i <= 20000; i++) {
		g_autofree char *comm = g_strdup_printf("job%u", i);
		struct process job = start(NULL, 100 + i, comm);

		fill(&job, log, 0, 1);
		fill(&job, load, 1, i % 100 ? 1 + i % 7 : i / 20);
	}
}

/* Site N of 2,000 has a MiB and N pages, and three callers of its own with very long names. */
void many_sites(void)
{
	struct process app = start(NULL, 100, "app");

	for (unsigned i = 0; i < 2000; i++) {
		g_autofree char *site = g_strdup_printf("site%u", i);
		uint32_t stack = STACK_NONE;

		for (unsigned depth = 0; depth < 3; depth++) {
			g_autofree char *caller = g_strdup_printf("caller%01000u", 3 * i + depth);

			stack = call(stack, caller, "app.c", 1);
		}
		fill(&app, call(stack, site, "app.c", 2), i * 4096, MIB_PAGES + i);
	}
}
