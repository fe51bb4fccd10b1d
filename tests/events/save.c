/*
 * Linked into rssblame, this saves a recording's event log in the file that $EVENT_LOG names. The
 * linker's --wrap sends the collector's calls through here.
 */
#include <stdio.h>
#include <stdlib.h>

#include "capture/collector.h"
#include "capture/stacks.h"
#include "log.h"

#define WRAP(result, name, ...)                                                                    \
	result __real_##name(__VA_ARGS__);                                                         \
	result __wrap_##name(__VA_ARGS__);                                                         \
	result __wrap_##name(__VA_ARGS__)
#define SAVE(...) save(&(struct log_entry){.head.type = __VA_ARGS__}.head)

static FILE *file;

static void save(const struct event *event)
{
	g_autoptr(GString) line = g_string_new(NULL);

	log_format(line, event);
	if (file)
		fputs(line->str, file);
}

WRAP(bool, collector_begin, struct collector *collector, struct trace_writer *writer,
     const struct trace_header *header, bool adopt, GError **error)
{
	const char *path = g_getenv("EVENT_LOG");

	file = path ? fopen(path, "we") : NULL;
	if (!file)
		return recorder_fail(error, "set EVENT_LOG to a file that can be written.");
	fputs(LOG_HEADER, file);
	SAVE(LOG_BEGIN, .adopt = adopt);
	return __real_collector_begin(collector, writer, header, adopt, error);
}

WRAP(bool, collector_work, struct collector *collector, GError **error)
{
	SAVE(LOG_WORK);
	return __real_collector_work(collector, error);
}

WRAP(bool, collector_stop, struct collector *collector, GError **error)
{
	bool finished;

	SAVE(LOG_FINISH);
	finished = __real_collector_stop(collector, error);
	if (fclose(g_steal_pointer(&file)) && finished)
		return recorder_fail(error, "cannot write the event log.");
	return finished;
}

/* Each event passes here, and is saved with the id of its stack in the trace. */
WRAP(uint32_t, stacks_observe, struct stacks *stacks, const struct event *event)
{
	g_autofree struct event *copy = g_memdup2(event, log_size_of(event));

	copy->stack = __real_stacks_observe(stacks, event);
	if (copy->type == EVENT_PROCESS) /* its secrets are not masked yet */
		((struct process_event *)copy)->command[0] = '\0';
	save(copy);
	return copy->stack;
}

WRAP(uint64_t, tracer_time, const struct tracer *tracer)
{
	uint64_t time = __real_tracer_time(tracer);

	SAVE(LOG_CLOCK, .head.time = time);
	return time;
}

WRAP(struct tracer_losses, tracer_losses, const struct tracer *tracer)
{
	struct tracer_losses losses = __real_tracer_losses(tracer);

	SAVE(LOG_LOSSES, .events = losses.events, .stacks = losses.stacks);
	return losses;
}

WRAP(enum audit_outcome, tracer_audit, struct tracer *tracer, struct audit_request *request)
{
	enum audit_outcome outcome = __real_tracer_audit(tracer, request);

	SAVE(LOG_AUDIT, .head.cause = outcome, .head.space = request->space,
	     .reached = request->start);
	return outcome;
}

struct listener {
	void (*listed)(void *context, uint32_t pid);
	void *context;
};

static void save_listed(void *context, uint32_t pid)
{
	const struct listener *listener = context;

	SAVE(LOG_LISTED, .pid = pid);
	listener->listed(listener->context, pid);
}

WRAP(bool, tracer_list_processes, struct tracer *tracer,
     void (*listed)(void *context, uint32_t pid), void *context, GError **error)
{
	bool done;

	SAVE(LOG_LIST);
	done = __real_tracer_list_processes(tracer, save_listed,
					    &(struct listener){listed, context}, error);
	SAVE(LOG_LIST_END);
	return done;
}
