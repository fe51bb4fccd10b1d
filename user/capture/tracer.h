/* The BPF programs, from the collector's side: loading them, their ring, and their requests. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "capture/errors.h"
#include "capture/memo_writer.h"
#include "control.h"

/* Returns whether to go on draining. */
typedef bool tracer_handler(void *context, const struct event *event, size_t size);

struct tracer;

struct tracer *tracer_create(const struct tracer_settings *settings, bool verbose,
			     tracer_handler *handler, void *context, GError **error);
void tracer_destroy(struct tracer *tracer);

/* Calls `report`, if set, for each tracepoint that it uses. False if the kernel lacks one. */
bool tracer_require_hooks(void (*report)(const char *name, bool present), GError **error);

/* A PID keeps the first role that it gets. */
bool tracer_add_pid(struct tracer *tracer, uint32_t pid, enum pid_role role, GError **error);
bool tracer_attach(struct tracer *tracer, GError **error);
/* The offsets are in a heap sampler's file. The uprobe is there for every process. */
bool tracer_attach_sampler(struct tracer *tracer, int fd, uint64_t probe, uint64_t semaphore);
/* The offset is that of an allocator's function in its file. Only that process gets the uprobe. */
bool tracer_attach_probe(struct tracer *tracer, pid_t pid, int fd, uint64_t offset,
			 union probe_cookie cookie);
/* Returns how many calls they have seen. */
uint64_t tracer_detach_probes(struct tracer *tracer);
/* Attaches again to what a CPU lost by going offline, and fails if the ring cannot be read. */
bool tracer_check(struct tracer *tracer, GError **error);
void tracer_detach(struct tracer *tracer);

/* Hands waiting records to the handler. False if that stopped it early. */
bool tracer_drain(struct tracer *tracer);
/* For an edge-triggered poll: it fires once enough has gathered after tracer_wake_me(). */
int tracer_ring_fd(const struct tracer *tracer);
void tracer_wake_me(struct tracer *tracer);

/*
 * Starts to trace the targets that are running. `listed` gets each traced thread, and should drain
 * the ring.
 */
bool tracer_list_processes(struct tracer *tracer, void (*listed)(void *context, uint32_t pid),
			   void *context, GError **error);
/* Runs one slice of an audit, and moves the request's start past it. */
enum audit_outcome tracer_audit(struct tracer *tracer, struct audit_request *request);
/* Takes no lock. NULL if the process is gone or the page is in swap. The caller frees it. */
char *tracer_read_title(struct tracer *tracer, const struct title_request *request);

struct tracer_losses {
	uint64_t events, stacks;
};

struct tracer_losses tracer_losses(const struct tracer *tracer);

/* Now, in nanoseconds on the clock of events. */
uint64_t tracer_time(const struct tracer *tracer);
/* Whether a process has sent this signal to the recorder's whole group, since the last call. */
bool tracer_take_group_signal(struct tracer *tracer, int number);

/* The table of memo.h, shared with the kernel. */
struct memo tracer_memo(const struct tracer *tracer);
/* Where the kernel looks for the interpreter of this space, and of those that take its place. */
__u64 *tracer_interpreter(const struct tracer *tracer, uint32_t space);
/* STACK_CREDITS of them, also shared with the kernel. */
struct stack_credit *tracer_stack_credits(const struct tracer *tracer);

/* MAX_VDSO_BYTES that hold the 32-bit vDSO, from the first 32-bit process on. */
const void *tracer_vdso_32(const struct tracer *tracer);
/* ENTERED_CGROUPS ids, or zeros. Another thread may read them. */
const __u64 *tracer_entered_cgroups(const struct tracer *tracer);
