#include "text/process_text.h"

#include <sys/wait.h>

#include "text/call_text.h"

char *target_describe(enum target_kind kind, const char *text)
{
	static const char *const lead_ins[] = {
		[TARGET_COMMAND] = "",
		[TARGET_PIDS] = "PID ",
		[TARGET_COMM] = "processes named ",
		[TARGET_CGROUP] = "the cgroup ",
		[TARGET_ALL] = "every process",
	};

	return g_strconcat(lead_ins[kind], text, NULL);
}

bool process_has_status(const struct trace_process *process)
{
	return process->exited && process->status != EXIT_UNKNOWN;
}

char *fate_text(const struct trace_process *process)
{
	if (process->oom_killed)
		return g_strdup("OOM kill");
	if (!process_has_status(process))
		return g_strdup(process->exited ? "unknown" : "running");
	if (WIFEXITED(process->status))
		return g_strdup_printf("exit %d", WEXITSTATUS(process->status));
	return g_strdup(signal_text(WTERMSIG(process->status)).text);
}
