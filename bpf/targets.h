/* Which processes are traced. Nothing outside the recorder's PID namespace ever is. */
#pragma once

#include "state.h"

#define MAX_CGROUP_DEPTH 32
#define MAX_HELPER_DEPTH 2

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

/* Whether the filter chooses a process for what it is, whatever its parent. */
__noinline int is_target(__u64 address)
{
	struct task_struct *task = (void *)address;
	__u32 pid = visible_pid(task);

	if (!live || !pid || (BPF_CORE_READ(task, flags) & PF_KTHREAD))
		return false;
	if (settings.filter == FILTER_COMMAND || settings.filter == FILTER_PIDS)
		return bpf_map_lookup_elem(&target_pids, &pid) != NULL;
	if (belongs_to_recorder(task))
		return false;
	if (settings.filter == FILTER_COMM)
		return is_target_name((char *)BPF_CORE_READ(task, group_leader) +
				      bpf_core_field_offset(struct task_struct, comm));
	return settings.filter == FILTER_ALL || is_target_cgroup(task);
}

/* Whether a target's children and later programs are targets, whatever they are. */
static __always_inline bool targets_are_inherited(void)
{
	return settings.filter == FILTER_COMMAND || settings.filter == FILTER_PIDS;
}
