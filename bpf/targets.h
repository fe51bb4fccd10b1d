/* Which processes are traced. Nothing outside the recorder's PID namespace ever is. */
#pragma once

#include "state.h"

#define MAX_CGROUP_DEPTH 32
#define MAX_HELPER_DEPTH 2
#define MAX_GENERATIONS 64

static __always_inline struct upid *pid_at_level(struct pid *pid, __u32 level)
{
	return (void *)((__u64)pid + bpf_core_field_offset(struct pid, numbers) +
			(__u64)level * bpf_core_type_size(struct upid));
}

/* A thread's id in the recorder's PID namespace, or 0 if it lives outside. */
__noinline __u32 visible_tid(__u64 task)
{
	struct pid *pid = BPF_CORE_READ((struct task_struct *)task, thread_pid);
	struct upid *upid = pid_at_level(pid, machine.pid_level);

	if (!pid || BPF_CORE_READ(pid, level) < machine.pid_level ||
	    (__u64)BPF_CORE_READ(upid, ns) != machine.pid_namespace)
		return 0;
	return BPF_CORE_READ(upid, nr);
}

static __always_inline __u32 visible_pid(struct task_struct *task)
{
	return visible_tid((__u64)BPF_CORE_READ(task, group_leader));
}

/* A process's id in its own PID namespace. */
static __always_inline __u32 inner_pid(struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, group_leader, thread_pid);
	struct upid *upid = pid_at_level(pid, BPF_CORE_READ(pid, level));

	return BPF_CORE_READ(upid, nr);
}

static __always_inline bool is_target_cgroup(struct task_struct *task)
{
	struct cgroup *cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp);

	for (int depth = 0; depth < MAX_CGROUP_DEPTH && cgroup; depth++) {
		if (BPF_CORE_READ(cgroup, kn, id) == settings.cgroup)
			return true;
		cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
	}
	return false;
}

static __always_inline bool is_target_name(const char *name)
{
	__u64 words[2] = {};

	bpf_probe_read_kernel_str(words, sizeof(words), name);
	return words[0] == settings.comm[0] && words[1] == settings.comm[1];
}

static __always_inline __u64 program_of(struct task_struct *task)
{
	return (__u64)BPF_CORE_READ(task, mm, exe_file, f_inode);
}

/* The recorder's own helpers are as little a target as it is. */
static __always_inline bool belongs_to_recorder(struct task_struct *task)
{
	for (int depth = 0; depth <= MAX_HELPER_DEPTH; depth++) {
		if (BPF_CORE_READ(task, tgid) == machine.recorder_tgid)
			return true;
		if (program_of(task) != machine.recorder_program)
			break;
		task = BPF_CORE_READ(task, real_parent);
	}
	return false;
}

static __always_inline __u8 *role_of(struct task_struct *task)
{
	__u32 pid = visible_pid(task);

	return bpf_map_lookup_elem(&target_pids, &pid);
}

static __always_inline bool descends_from_listed(struct task_struct *task)
{
	for (int generation = 0; generation < MAX_GENERATIONS; generation++) {
		struct task_struct *parent = BPF_CORE_READ(task, real_parent);
		__u8 *role = role_of(parent);

		if (role && *role == PID_WITH_DESCENDANTS)
			return true;
		if (parent == task)
			break;
		task = parent;
	}
	return false;
}

/* A fork passes a match on and a new name does not end it, but an exec is judged anew. */
static __always_inline bool is_named_target(struct task_struct *task, bool is_listed)
{
	struct task_struct *current = bpf_get_current_task_btf();
	__u32 pid = visible_pid(task);

	if (as_number(task) == as_number(current))
		bpf_map_delete_elem(&target_pids, &pid);
	else if (is_listed || thread_of(current))
		return true;
	return is_target_name((char *)BPF_CORE_READ(task, group_leader) +
			      bpf_core_field_offset(struct task_struct, comm));
}

/* Whether the filter chooses a process, other than as the child of a traced one. */
__noinline int is_target(__u64 address)
{
	struct task_struct *task = (void *)address;
	__u8 *role;

	if (!live || !visible_pid(task) || (BPF_CORE_READ(task, flags) & PF_KTHREAD))
		return false;
	role = role_of(task);
	if (role && settings.filter != FILTER_COMM)
		return *role != PID_ABOVE_RECORDER;
	if (settings.filter == FILTER_COMMAND || belongs_to_recorder(task))
		return false;
	if (settings.filter == FILTER_PIDS)
		return descends_from_listed(task);
	if (settings.filter == FILTER_COMM)
		return is_named_target(task, role != NULL);
	return settings.filter == FILTER_ALL || is_target_cgroup(task);
}

/* Whether a target's children and later programs are targets, whatever they are. */
static __always_inline bool targets_are_inherited(void)
{
	return settings.filter == FILTER_COMMAND || settings.filter == FILTER_PIDS;
}
