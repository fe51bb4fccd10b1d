/* What the recorder does differently on different kernels. The BPF side is in bpf/compat/. */
#pragma once

#include <stdint.h>

#include "capture/errors.h"

struct tracer_bpf;
struct bpf_program;

/*
 * Opens the build of the tracer that suits this kernel, or returns null. The one for Linux 6.2 on
 * has plain reads and no threads' caches. The other runs on any kernel.
 */
struct tracer_bpf *compat_open_tracer(void);

/* The perf events that tell when a fault ends. Only Linux 6.1 needs them. */
struct fault_end_hooks {
	GPtrArray *links;
	uint64_t missed; /* when those were attached */
};

/* Attaches them if they are needed, and again if a CPU has lost them by going offline. */
bool compat_attach(struct fault_end_hooks *hooks, const struct tracer_bpf *bpf, GError **error);
/* Whether this kernel has a use for the program's tracepoint. */
bool compat_needs(const struct tracer_bpf *bpf, const struct bpf_program *program);

/* Whether this errno of pidfd_open() says that the PID is a thread's. */
bool compat_means_thread(int cause);
