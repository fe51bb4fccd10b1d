/*
 * Stands in for the tracer, the unwinder and the machine. Each call takes its answer from the log
 * if that comes next. A collector that asks in another order than the saved one still gets every
 * event, in order, so a log outlives changes to the collector.
 */
#include "playback.h"

#include <sys/sysinfo.h>

#include "capture/cgroup_log.h"
#include "capture/collector.h"
#include "capture/running.h"
#include "capture/stacks.h"

struct tracer {
	struct playback *playback;
	guint next;
	uint64_t time;
	int online_cpus;
	struct tracer_losses losses;
	tracer_handler *handler;
	void *context;
};

struct stacks {
	struct trace_writer *writer;
	GArray *ids; /* in the new trace, by those in the log */
};

static struct tracer player;

static const struct event *peek(void)
{
	static const struct event end = {.type = LOG_FINISH};
	const GPtrArray *entries = player.playback->entries;

	return player.next < entries->len ? entries->pdata[player.next] : &end;
}

static bool is_event(const struct event *entry)
{
	return entry->type < LOG_BEGIN;
}

/* Moves past the next entry if it has this type, which is no event's. */
static const struct log_entry *take(int type)
{
	const struct log_entry *entry = (const struct log_entry *)peek();

	if (peek()->type != type)
		return NULL;
	player.next++;
	if (type == LOG_CLOCK)
		player.time = entry->head.time;
	else if (type == LOG_CPUS)
		player.online_cpus = (int)entry->online;
	else if (type == LOG_LOSSES)
		player.losses = (struct tracer_losses){entry->events, entry->stacks};
	return entry;
}

struct tracer *tracer_create(const struct tracer_settings *settings G_GNUC_UNUSED,
			     bool verbose G_GNUC_UNUSED, tracer_handler *handler, void *context,
			     GError **error G_GNUC_UNUSED)
{
	player.handler = handler;
	player.context = context;
	return &player;
}

void tracer_destroy(struct tracer *tracer G_GNUC_UNUSED)
{
}

bool tracer_attach(struct tracer *tracer G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
	return true;
}

bool tracer_check(struct tracer *tracer G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
	return true;
}

bool tracer_attach_sampler(struct tracer *tracer G_GNUC_UNUSED, int fd G_GNUC_UNUSED,
			   uint64_t probe G_GNUC_UNUSED, uint64_t semaphore G_GNUC_UNUSED)
{
	return false;
}

void tracer_detach(struct tracer *tracer G_GNUC_UNUSED)
{
}

void tracer_wake_me(struct tracer *tracer G_GNUC_UNUSED)
{
}

bool tracer_drain(struct tracer *tracer)
{
	bool goes_on = true;

	for (const struct event *event; goes_on && is_event(event = peek()); tracer->next++)
		goes_on = tracer->handler(tracer->context, event, log_size_of(event));
	return goes_on;
}

uint64_t tracer_time(const struct tracer *tracer)
{
	take(LOG_CLOCK);
	return tracer->time;
}

struct tracer_losses tracer_losses(const struct tracer *tracer)
{
	take(LOG_LOSSES);
	return tracer->losses;
}

/* A log holds no command lines. */
char *tracer_read_title(struct tracer *tracer G_GNUC_UNUSED,
			const struct title_request *request G_GNUC_UNUSED)
{
	return NULL;
}

enum audit_outcome tracer_audit(struct tracer *tracer, struct audit_request *request)
{
	const struct log_entry *audit = peek()->space == request->space ? take(LOG_AUDIT) : NULL;
	GString *requests = tracer->playback->requests;

	if (requests && request->start == request->end)
		g_string_append_printf(requests, "recount %u\n", request->space);
	else if (requests)
		g_string_append_printf(requests, "audit %u from %#llx\n", request->space,
				       request->start);
	if (!audit)
		return AUDIT_GONE;
	request->start = audit->reached;
	return audit->head.cause;
}

bool tracer_list_processes(struct tracer *tracer, void (*listed)(void *context, uint32_t pid),
			   void *context, GError **error G_GNUC_UNUSED)
{
	if (tracer->playback->requests)
		g_string_append(tracer->playback->requests, "list\n");
	if (!take(LOG_LIST))
		return false;
	while (peek()->type != LOG_LIST_END && peek()->type != LOG_FINISH) {
		if (is_event(peek()))
			tracer_drain(tracer);
		else if (peek()->type == LOG_LISTED)
			listed(context, take(LOG_LISTED)->pid);
		else
			take(peek()->type);
	}
	return take(LOG_LIST_END);
}

struct stacks *stacks_create(bool debuginfod G_GNUC_UNUSED, uint64_t memory G_GNUC_UNUSED)
{
	struct stacks *stacks = g_new0(struct stacks, 1);

	stacks->ids = g_array_new(FALSE, TRUE, sizeof(uint32_t));
	return stacks;
}

void stacks_destroy(struct stacks *stacks)
{
	g_array_unref(stacks->ids);
	g_free(stacks);
}

bool stacks_begin(struct stacks *stacks, struct trace_writer *writer,
		  const struct tracer *tracer G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
	stacks->writer = writer;
	return true;
}

uint32_t stacks_observe(struct stacks *stacks, const struct event *event)
{
	uint32_t *id;

	if (event->stack < STACK_FIRST_FREE)
		return event->stack;
	if (event->stack >= stacks->ids->len)
		g_array_set_size(stacks->ids, event->stack + 1);
	id = &g_array_index(stacks->ids, uint32_t, event->stack);
	if (!*id) {
		g_autofree char *name = g_strdup_printf("stack_%u", event->stack);

		*id = trace_write_stack(
			stacks->writer,
			&(struct trace_stack){.label = trace_write_string(stacks->writer, name)});
	}
	return *id;
}

bool stacks_take_sampler(struct stacks *stacks G_GNUC_UNUSED,
			 struct found_sampler *sampler G_GNUC_UNUSED)
{
	return false;
}

void stacks_forget_space(struct stacks *stacks G_GNUC_UNUSED, uint32_t space G_GNUC_UNUSED)
{
}

void stacks_begin_round(struct stacks *stacks G_GNUC_UNUSED)
{
}

bool stacks_poll(struct stacks *stacks G_GNUC_UNUSED)
{
	return false;
}

void stacks_finish(struct stacks *stacks G_GNUC_UNUSED)
{
}

uint64_t stacks_lost(const struct stacks *stacks G_GNUC_UNUSED)
{
	return 0;
}

int get_nprocs(void)
{
	take(LOG_CPUS);
	return player.online_cpus;
}

/* A log holds no cgroups. */
const __u64 *tracer_entered_cgroups(const struct tracer *tracer G_GNUC_UNUSED)
{
	return NULL;
}

struct cgroup_log *cgroup_log_create(struct trace_writer *writer G_GNUC_UNUSED,
				     struct resolver *resolver G_GNUC_UNUSED,
				     const struct trace_header *header G_GNUC_UNUSED,
				     const __u64 *entered G_GNUC_UNUSED, uint64_t now G_GNUC_UNUSED,
				     bool is_unattended G_GNUC_UNUSED)
{
	return NULL;
}

void cgroup_log_destroy(struct cgroup_log *log G_GNUC_UNUSED)
{
}

uint32_t cgroup_log_follow(struct cgroup_log *log G_GNUC_UNUSED, uint64_t id G_GNUC_UNUSED)
{
	return 0;
}

void cgroup_log_observe(struct cgroup_log *log G_GNUC_UNUSED,
			const struct event *event G_GNUC_UNUSED)
{
}

void cgroup_log_flush(struct cgroup_log *log G_GNUC_UNUSED, uint64_t time G_GNUC_UNUSED)
{
}

bool cgroup_log_await(struct cgroup_log *log G_GNUC_UNUSED)
{
	return false;
}

/* The log's PIDs mean other processes here. */
char *__wrap_running_arguments(pid_t pid, size_t *size);
char *__wrap_running_arguments(pid_t pid G_GNUC_UNUSED, size_t *size G_GNUC_UNUSED)
{
	return NULL;
}

static bool play(struct collector *collector, GError **error)
{
	while (!take(LOG_FINISH)) {
		if (take(LOG_WORK) || is_event(peek())) {
			if (!collector_work(collector, error))
				return false;
			collector_sleep_ms(collector);
		} else if (peek()->type == LOG_LIST) {
			g_array_unref(collector_list_processes(collector));
		} else {
			take(peek()->type);
		}
	}
	return collector_stop(collector, error) && collector_finish(collector, error);
}

bool playback_run(struct playback *playback, int fd, GError **error)
{
	struct trace_header header = {.target_text = "", .kernel = "", .recorder = ""};
	const struct log_entry *begin;
	struct collector *collector;
	bool adopt, played;

	player = (struct tracer){.playback = playback};
	collector = collector_create(&(struct collector_options){.comm = playback->comm}, error);
	begin = take(LOG_BEGIN);
	adopt = begin && begin->adopt;
	header.target = adopt ? TARGET_ALL : TARGET_COMMAND;
	played = collector_begin(collector, trace_writer_create(fd, &header), &header, adopt,
				 error) &&
		 play(collector, error);
	playback->status = collector_status(collector);
	collector_destroy(collector);
	return played;
}
