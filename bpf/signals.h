/* Tells the recorder which of its signals went to its whole group, and so to its command too. */
#pragma once

#include "state.h"

__u64 group_signals; /* bit N-1 for signal N */

/*
 * Only for a launched command. The recorder cannot take the signal before this has run. Nothing in
 * the signal tells whom it was sent to, so this reads the arguments of the sender's kill().
 */
SEC("tp_btf/signal_generate")
int on_signal_to_recorder(__u64 *args)
{
	struct task_struct *receiver = (void *)args[2];
	struct pt_regs *sender = user_registers(bpf_get_current_task_btf());
	int signal = (int)args[0];

	if (receiver->tgid == machine.recorder_tgid && is_in_group_kill(sender, signal))
		__sync_fetch_and_or(&group_signals, 1ULL << ((signal - 1) & 63));
	return 0;
}
