#include "text/process_text.h"

#include <string.h>
#include <sys/wait.h>

#include "text/call_text.h"
#include "text/escape.h"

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

char *command_for_shell(const char *command, const char *lengths)
{
	const char *end = command + strlen(command);
	GString *words = g_string_new(NULL);

	while (command < end) {
		char *rest;
		size_t length = g_ascii_strtoull(lengths, &rest, 10);
		g_autofree char *word = NULL;

		if (rest == lengths || length > (size_t)(end - command) ||
		    (command[length] && command[length] != ' '))
			length = strcspn(command, " ");
		word = g_strndup(command, length);
		append_shell_word(g_string_append(words, words->len ? " " : ""), word);
		command += length + (command[length] == ' ');
		lengths = rest;
	}
	return g_string_free(words, FALSE);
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
