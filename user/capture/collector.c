#include "capture/collector.h"

#include <sys/sysinfo.h>

#include "capture/comm.h"
#include "capture/samplers.h"
#include "capture/trace_sink.h"
#include "symbols/files/descriptors.h"

#define PERIODIC_EVERY (80 * NS_PER_MS)
#define FLUSH_EVERY (200 * NS_PER_MS)
/* A flush waits this long for names, so that someone who reads along gets them with the pages. */
#define NAMES_TIMEOUT (250 * NS_PER_MS)
#define TICK_EVERY (1000 * NS_PER_MS)
/* Past this, a space that will not hold still is finished while recording. */
#define BASELINE_LIMIT (10000 * NS_PER_MS)
#define FINAL_AUDIT_LIMIT (500 * NS_PER_MS)
#define AUDIT_SLICE_LIMIT (50 * NS_PER_MS)
/* By then no event is left that has an id from before the round. */
#define ROUND_TIME (2000 * NS_PER_MS)
#define RECORDS_PER_BATCH 4096
#define TITLES_PER_BATCH 64
/* Of traced programs, which may be hostile. Further ones count as lost events. */
#define MAX_MARKS 100000
#define MARKS_TIME (3600000 * NS_PER_MS) /* in which that many may come */

enum { SLEEP_AUDITING = 3, SLEEP_BUSY = 10, SLEEP_IDLE = 100, SLEEP_UNATTENDED = 250 };

struct collector {
	const char *comm;
	GHashTable *rejected; /* for comm_rejects() */
	struct stacks *stacks;
	struct tracer *tracer;
	struct samplers *samplers;
	struct trace_writer *writer;
	struct trace_sink sink;
	struct resolver *resolver;
	GError *failure;
	uint64_t drain_until, last_event;
	bool caught_up;
	uint64_t records, events, events_at_sleep, dropped_marks;
	uint64_t marks_left, marks_due, unnoted_marks;
	uint64_t started, periodic_due, flush_due, tick_due, titles_due;
	uint64_t round_ends;	     /* 0 between rounds */
	struct tracer_losses losses; /* as far as the trace has them */
	uint64_t events_at_loss;
	int online_cpus;
	bool is_unattended, wants_list, wants_recount;
};

static uint64_t now_of(const struct collector *collector)
{
	return tracer_time(collector->tracer);
}

static uint64_t wall_time_at(const struct collector *collector, uint64_t time)
{
	uint64_t since = now_of(collector) - time;

	return g_get_real_time() * 1000 - since;
}

static uint64_t event_count(const struct event *event)
{
	bool is_run = event->type == EVENT_FAULT && event->cause == FAULT_RUN;

	return is_run ? ((const struct fault_event *)event)->pages : 1;
}

/* A service may carry a sampler of its own, which has been at work before anyone listened. */
static void note_sampler(struct collector *collector, const struct event *region)
{
	struct found_sampler sampler;
	uint64_t since = stacks_take_sampler(collector->stacks, &sampler)
				 ? samplers_listen(collector->samplers, sampler.fd)
				 : 0;

	if (since)
		resolver_note_sampler(collector->resolver, region->space, sampler.state,
				      region->cause != SCAN_CALL || region->time < since);
}

static bool takes_mark(struct collector *collector, const struct event *mark)
{
	if (mark->flags & MARK_FROM_ROOT_SHELL)
		return true;
	if (mark->time >= collector->marks_due) {
		collector->marks_left = MAX_MARKS;
		collector->marks_due = mark->time + MARKS_TIME;
	}
	collector->unnoted_marks += !collector->marks_left;
	return collector->marks_left && collector->marks_left--;
}

static bool handle_event(void *context, const struct event *event, size_t size)
{
	struct collector *collector = context;
	struct process_event leave;
	uint32_t stack;

	if (event->type == EVENT_PROCESS && collector->comm &&
	    comm_rejects(collector->comm, collector->rejected, (const void *)event)) {
		leave = *(const struct process_event *)event;
		leave.head.cause = PROCESS_LEAVE;
		leave.head.space = 0;
		event = &leave.head;
	}
	cgroup_log_observe(collector->sink.cgroups, event);
	stack = stacks_observe(collector->stacks, event);
	if (event->type == EVENT_SNAPSHOT || event->type == EVENT_SCRIPT)
		return true;
	if (event->type == EVENT_LIST_WANTED)
		collector->wants_list = true;
	else if (event->type != EVENT_MARK || takes_mark(collector, event))
		resolver_feed(collector->resolver, event, size, stack);
	if (event->type == EVENT_REGION)
		note_sampler(collector, event);
	collector->last_event = event->time;
	collector->caught_up = event->time > collector->drain_until;
	collector->events += event_count(event);
	return ++collector->records % RECORDS_PER_BATCH && !collector->caught_up;
}

struct collector *collector_create(const struct collector_options *options, GError **error)
{
	struct collector *collector = g_new0(struct collector, 1);

	collector->online_cpus = get_nprocs();
	collector->comm = options->comm;
	collector->is_unattended = options->is_unattended;
	collector->rejected = g_hash_table_new(NULL, NULL);
	collector->stacks = stacks_create(options->debuginfod, options->memory);
	collector->tracer =
		tracer_create(&options->tracer, options->verbose, handle_event, collector, error);
	collector->samplers = samplers_create(collector->tracer);
	if (!collector->tracer)
		g_clear_pointer(&collector, collector_destroy);
	return collector;
}

void collector_destroy(struct collector *collector)
{
	if (!collector)
		return;
	cgroup_log_destroy(collector->sink.cgroups);
	samplers_destroy(collector->samplers);
	tracer_destroy(collector->tracer);
	resolver_destroy(collector->resolver);
	stacks_destroy(collector->stacks);
	g_hash_table_unref(collector->rejected);
	trace_writer_destroy(collector->writer);
	g_clear_error(&collector->failure);
	g_free(collector);
}

struct tracer *collector_tracer(const struct collector *collector)
{
	return collector->tracer;
}

struct trace_writer *collector_writer(const struct collector *collector)
{
	return collector->writer;
}

const struct resolver *collector_resolver(const struct collector *collector)
{
	return collector->resolver;
}

bool collector_listen(struct collector *collector, int fd)
{
	return samplers_listen(collector->samplers, fd);
}

void collector_note_refusal(struct collector *collector, enum sampling reason)
{
	resolver_note_refusal(collector->resolver, reason);
}

/* The last note has the events that came after the last loss, for the share that was lost. */
static void note_losses(struct collector *collector, uint64_t time, bool is_last)
{
	struct tracer_losses all = tracer_losses(collector->tracer), *noted = &collector->losses;
	uint64_t marks = collector->unnoted_marks;

	all.stacks += stacks_lost(collector->stacks);
	if (all.events == noted->events && all.stacks == noted->stacks && !marks &&
	    !(is_last && (all.events || all.stacks || collector->dropped_marks)))
		return;
	resolver_note(
		collector->resolver,
		&(struct change){.type = CHANGE_LOSS,
				 .loss = {.events = all.events - noted->events + marks,
					  .stacks = all.stacks - noted->stacks,
					  .received = collector->events - collector->events_at_loss,
					  .marks = marks}},
		time);
	collector->dropped_marks += marks;
	collector->unnoted_marks = 0;
	collector->wants_recount |= all.events != noted->events;
	collector->events_at_loss = collector->events;
	*noted = all;
}

/* A CPU that goes offline folds its part of each counter into the shared part, past every hook. */
static void note_hotplug(struct collector *collector)
{
	int online = get_nprocs();

	collector->wants_recount |= online != collector->online_cpus;
	collector->online_cpus = online;
}

/* The events up to `time` have been read. */
static void follow_round(struct collector *collector, uint64_t time)
{
	if (!collector->round_ends && trace_begin_round(collector->writer)) {
		stacks_begin_round(collector->stacks);
		collector->round_ends = now_of(collector) + ROUND_TIME;
	} else if (collector->round_ends && time >= collector->round_ends) {
		trace_sink_renew(&collector->sink, collector->resolver);
		resolver_note(collector->resolver,
			      &(struct change){CHANGE_TICK, .flags = TICK_ENDS_ROUND}, time);
		collector->round_ends = 0;
	}
}

/* `time` is how far the events have been read, or 0 to leave that to the events themselves. */
static void do_periodic_work(struct collector *collector, uint64_t time)
{
	uint64_t now = now_of(collector), flush_due = collector->flush_due;

	if (now < collector->periodic_due)
		return;
	collector->periodic_due = now + PERIODIC_EVERY;
	note_losses(collector, time, false);
	note_hotplug(collector);
	if (now >= collector->tick_due) {
		collector->tick_due = now + TICK_EVERY;
		resolver_note(collector->resolver, &(struct change){.type = CHANGE_TICK}, time);
		follow_round(collector, time ?: collector->last_event);
	}
	resolver_flush(collector->resolver, time);
	if (stacks_poll(collector->stacks))
		flush_due += NAMES_TIMEOUT;
	if (now >= flush_due && !collector->failure) {
		collector->flush_due = now + FLUSH_EVERY;
		trace_writer_flush(collector->writer, &collector->failure);
	}
}

/* Handles the events up to now, and so ends however fast new ones come. */
static void drain(struct collector *collector)
{
	collector->drain_until = now_of(collector);
	while (!tracer_drain(collector->tracer) && !collector->caught_up)
		do_periodic_work(collector, 0);
	cgroup_log_flush(collector->sink.cgroups, collector->drain_until);
}

static void read_cgroups(struct collector *collector)
{
	while (cgroup_log_await(collector->sink.cgroups))
		drain(collector);
}

static bool request_recount(struct collector *collector, struct audit_request request)
{
	enum audit_outcome outcome;

	request.end = request.start;
	outcome = tracer_audit(collector->tracer, &request);
	drain(collector);
	return outcome != AUDIT_NO_ROOM;
}

static void audit(struct collector *collector, struct audit_plan *plan)
{
	struct audit_request *request = &plan->request;
	uint64_t began = now_of(collector);

	if (plan->recount)
		request_recount(collector, *request);
	while (request->start < request->end &&
	       resolver_needs_audit(collector->resolver, request->space)) {
		uint64_t start = request->start;
		enum audit_outcome outcome = tracer_audit(collector->tracer, request);

		drain(collector);
		do_periodic_work(collector, 0);
		if (outcome == AUDIT_GONE || request->start == start)
			break;
	}
	resolver_audit_done(collector->resolver, request->space, began, now_of(collector));
}

/* With `eager`, spaces are audited before they are due. */
static void audit_while(struct collector *collector, bool (*wanted)(const struct resolver *),
			uint64_t limit, bool eager)
{
	uint64_t deadline = now_of(collector) + limit;
	struct audit_plan plan;

	for (uint64_t now = now_of(collector); now < deadline; now = now_of(collector)) {
		if ((wanted && !wanted(collector->resolver)) ||
		    !resolver_next_audit(collector->resolver, eager ? UINT64_MAX : now, &plan))
			break;
		audit(collector, &plan);
	}
}

/* Learns which pages are shared, where the events have left that open. */
static void survey(struct collector *collector, uint64_t limit, bool eager)
{
	uint64_t now = now_of(collector), deadline = now + limit;
	struct audit_request request;

	while (now < deadline && resolver_next_names(collector->resolver, now, eager, &request)) {
		tracer_audit(collector->tracer, &request);
		drain(collector);
		do_periodic_work(collector, 0);
		now = collector->drain_until;
	}
}

struct pid_listing {
	struct collector *collector;
	GHashTable *seen;
	GArray *pids;
};

static void note_listed(void *context, uint32_t pid)
{
	struct pid_listing *list = context;

	if (g_hash_table_add(list->seen, GUINT_TO_POINTER(pid)))
		g_array_append_val(list->pids, pid);
	drain(list->collector);
}

GArray *collector_list_processes(struct collector *collector)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	struct pid_listing list = {collector, seen, g_array_new(FALSE, FALSE, sizeof(pid_t))};
	uint64_t began = now_of(collector);

	collector->wants_list = false;
	if (tracer_list_processes(collector->tracer, note_listed, &list,
				  collector->failure ? NULL : &collector->failure)) {
		drain(collector);
		resolver_end_unlisted(collector->resolver, seen, began);
	}
	return list.pids;
}

static void sync_processes(struct collector *collector)
{
	g_array_unref(collector_list_processes(collector));
}

/* Only so many as are wanted now: more are while losses go on. */
static void list_blocks(struct collector *collector)
{
	for (guint left = resolver_listings_wanted(collector->resolver); left; left--) {
		g_autoptr(GArray) entries = NULL;
		struct listing_request request;
		struct sampler_state state;

		drain(collector);
		if (resolver_next_listing(collector->resolver, &request))
			entries = sampler_read_table((pid_t)request.pid, request.state, &state);
		if (entries)
			resolver_list_blocks(collector->resolver, request.space, &state, entries);
	}
}

static void read_titles(struct collector *collector, bool all)
{
	uint64_t now = collector->drain_until;
	g_autoptr(GArray) requests = NULL;

	if (!all && now < collector->titles_due)
		return;
	collector->titles_due = now + PERIODIC_EVERY;
	requests = resolver_titles_due(collector->resolver, now, all);
	for (guint i = 0; i < requests->len; i++) {
		const struct title_request *request =
			&g_array_index(requests, struct title_request, i);
		g_autofree char *title = tracer_read_title(collector->tracer, request);

		if (title)
			resolver_note_title(collector->resolver, request, title);
		if ((i + 1) % TITLES_PER_BATCH == 0)
			drain(collector);
	}
}

/* Lost records may have held anything: amounts, and the starts and ends of processes. */
static void recover(struct collector *collector)
{
	g_autoptr(GArray) spaces = NULL;

	if (collector->wants_list || collector->wants_recount)
		sync_processes(collector);
	if (!collector->wants_recount)
		return;
	collector->wants_recount = false;
	spaces = resolver_list_spaces(collector->resolver);
	for (guint i = 0; i < spaces->len; i++)
		if (!request_recount(collector, g_array_index(spaces, struct audit_request, i)))
			collector->wants_recount = true;
}

static bool check_failure(struct collector *collector, GError **error)
{
	if (collector->failure)
		g_propagate_error(error, g_error_copy(collector->failure));
	return !collector->failure;
}

bool collector_begin(struct collector *collector, struct trace_writer *writer,
		     const struct trace_header *header, bool adopt, GError **error)
{
	collector->writer = writer;
	collector->sink = (struct trace_sink){collector->writer, collector->stacks, NULL};
	collector->resolver = trace_sink_create_resolver(&collector->sink);
	collector->sink.cgroups = cgroup_log_create(collector->writer, collector->resolver, header,
						    tracer_entered_cgroups(collector->tracer),
						    now_of(collector), collector->is_unattended);
	if (!tracer_attach(collector->tracer, error) ||
	    !stacks_begin(collector->stacks, collector->writer, collector->tracer, error))
		return false;
	if (adopt)
		sync_processes(collector);
	audit_while(collector, resolver_awaits_baseline, BASELINE_LIMIT, true);
	survey(collector, BASELINE_LIMIT, true);
	list_blocks(collector);
	read_cgroups(collector);
	collector->started = now_of(collector);
	drain(collector);
	resolver_note(collector->resolver, &(struct change){.type = CHANGE_READY},
		      collector->drain_until);
	trace_write_wall_time(collector->writer, wall_time_at(collector, collector->drain_until));
	resolver_flush(collector->resolver, 0);
	collector->flush_due = collector->started + FLUSH_EVERY;
	return check_failure(collector, error) && trace_writer_flush(collector->writer, error);
}

bool collector_work(struct collector *collector, GError **error)
{
	if (!tracer_check(collector->tracer, error))
		return false;
	drain(collector);
	do_periodic_work(collector, collector->drain_until);
	recover(collector);
	list_blocks(collector);
	read_titles(collector, false);
	audit_while(collector, NULL, AUDIT_SLICE_LIMIT, false);
	survey(collector, AUDIT_SLICE_LIMIT, false);
	return check_failure(collector, error);
}

int collector_sleep_ms(struct collector *collector)
{
	bool idle = collector->events == collector->events_at_sleep;

	collector->events_at_sleep = collector->events;
	tracer_wake_me(collector->tracer);
	if (resolver_has_audits(collector->resolver))
		return SLEEP_AUDITING;
	/* New code wakes it at once, and so does a ring that fills. */
	if (collector->is_unattended)
		return SLEEP_UNATTENDED;
	return idle ? SLEEP_IDLE : SLEEP_BUSY;
}

bool collector_stop(struct collector *collector, GError **error)
{
	read_cgroups(collector);
	drain(collector);
	note_losses(collector, 0, false);
	recover(collector);
	list_blocks(collector);
	read_titles(collector, true);
	audit_while(collector, resolver_has_audits, FINAL_AUDIT_LIMIT, true);
	survey(collector, FINAL_AUDIT_LIMIT, true);
	/* Nothing after this counts: with some hooks gone, the rest would tell a false story. */
	drain(collector);
	note_losses(collector, collector->drain_until, true);
	tracer_detach(collector->tracer);
	resolver_finish(collector->resolver, collector->drain_until);
	if (!check_failure(collector, error) || !trace_writer_flush(collector->writer, error))
		return false;
	stacks_finish(collector->stacks);
	return trace_writer_flush(collector->writer, error);
}

bool collector_finish(struct collector *collector, GError **error)
{
	return trace_writer_finish(collector->writer, error);
}

uint32_t collector_process_count(const struct collector *collector)
{
	return resolver_process_count(collector->resolver);
}

struct recorder_status collector_status(const struct collector *collector)
{
	return (struct recorder_status){.elapsed = now_of(collector) - collector->started,
					.processes = collector_process_count(collector),
					.events = collector->events,
					.resident_bytes =
						resolver_resident_bytes(collector->resolver),
					.lost_events = collector->losses.events,
					.lost_stacks = collector->losses.stacks,
					.dropped_marks = collector->dropped_marks,
					.names_shortage = shortage_cause()};
}
