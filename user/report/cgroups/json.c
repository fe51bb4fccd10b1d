#include "report/cgroups/json.h"

static const char *const outlook_names[] = {
	[OUTLOOK_NONE] = "none",   [OUTLOOK_CACHE] = "cache",	[OUTLOOK_STOPPED] = "stopped",
	[OUTLOOK_TIGHT] = "tight", [OUTLOOK_RISING] = "rising",
};

static const struct {
	const char *key;
	enum figure figure;
} events[] = {{"high", FIGURE_THROTTLES},
	      {"max", FIGURE_HITS},
	      {"oom", FIGURE_OOMS},
	      {"oom_kill", FIGURE_KILLS}};

static void write_path(struct json *json, const char *key, const struct cgroup_history *cgroup)
{
	json_string(json, key, cgroup && *cgroup->path == '/' ? cgroup->path : NULL);
}

void json_size_or_null(struct json *json, const char *key, int64_t size)
{
	if (size < 0)
		json_string(json, key, NULL);
	else
		json_int(json, key, size);
}

/* With `before`, their gains. */
static void write_charges(struct json *json, const char *key, const struct charges *charges,
			  const struct charges *before)
{
	json_begin_object(json, key);
	for (enum charge charge = 0; charge < CHARGE_SWAP; charge++)
		json_int(json, charge_names[charge].key,
			 charges->bytes[charge] - (before ? before->bytes[charge] : 0));
	json_end_object(json);
}

static void write_reading(struct json *json, const struct cgroup_reading *reading)
{
	struct charges charges = charges_of(reading);

	json_int(json, "current", reading->figures[FIGURE_CURRENT]);
	json_size_or_null(json, "limit", reading->limit);
	write_path(json, "limit_of", reading->limiter);
	json_size_or_null(json, "high", reading->figures[FIGURE_HIGH]);
	json_int(json, "swap", reading->figures[FIGURE_SWAP]);
	json_int(json, "swap_limit", reading->figures[FIGURE_SWAP_LIMIT]);
	write_charges(json, "parts", &charges, NULL);
	json_int(json, "reclaimable_cache", charges.reclaimable[CHARGE_CACHE]);
	json_int(json, "reclaimable_kernel", charges.reclaimable[CHARGE_KERNEL]);
	json_int(json, "charged_elsewhere", charges.elsewhere);
}

static void write_forecast(struct json *json, const struct forecast *forecast)
{
	json_begin_object(json, "forecast");
	json_string(json, "outlook", outlook_names[forecast->outlook]);
	if (forecast->outlook) {
		write_path(json, "cgroup", forecast->cgroup);
		json_seconds(json, "time", forecast->last->at.time);
	}
	if (forecast->outlook == OUTLOOK_RISING) {
		json_string(json, "part", charge_names[forecast->rising].key);
		json_int(json, "bytes_per_second", forecast->bytes_per_second);
		json_seconds(json, "seconds_to_limit", forecast->to_limit);
		json_seconds(json, "seconds_to_kill", forecast->to_kill);
	}
	json_end_object(json);
}

static void write_account(struct json *json, const char *key, const struct account *account)
{
	json_begin_object(json, key);
	write_path(json, "path", account->cgroup);
	json_seconds(json, "time", account->to->at.time);
	write_reading(json, account->to);
	json_seconds(json, "since", account->from->at.time);
	json_int(json, "grown_bytes", account->grown);
	json_int(json, "traced_grown_bytes", account->traced_grown);
	json_string(json, "grew_most", account->grown > 0 ? charge_names[account->grew].key : NULL);
	write_charges(json, "grown", &account->after, &account->before);
	json_begin_object(json, "events");
	for (size_t i = 0; i < G_N_ELEMENTS(events); i++)
		json_int(json, events[i].key,
			 MAX(account->to->figures[events[i].figure] -
				     account->from->figures[events[i].figure],
			     0));
	json_end_object(json);
	write_forecast(json, &account->forecast);
	json_end_object(json);
}

static void write_kill(struct json *json, const struct oom_kill *kill)
{
	const struct trace_identity *largest = kill->reading.largest;

	json_begin_object(json, NULL);
	json_seconds(json, "time", kill->event->at.time);
	json_process(json, kill->event->identity->process);
	json_string(json, "comm", kill->event->identity->comm);
	json_int(json, "victim_bytes", kill->victim_bytes);
	json_string(json, "scope",
		    kill->cause == READING_CGROUP_KILL	  ? "cgroup"
		    : kill->cause == READING_MACHINE_KILL ? "machine"
							  : NULL);
	write_path(json, "cgroup", kill->cgroup);
	if (kill->cgroup)
		write_reading(json, &kill->reading);
	if (largest) {
		json_begin_object(json, "largest");
		json_process(json, largest->process);
		json_string(json, "comm", largest->comm);
		json_int(json, "bytes", kill->reading.largest_bytes);
		json_end_object(json);
	}
	json_end_object(json);
}

void cgroups_write_json(struct json *json, const struct cgroups *cgroups,
			const struct report *report)
{
	g_autoptr(GArray) accounts = accounts_of_report(cgroups, report);
	const struct account *machine = NULL;

	json_begin_array(json, "oom_kills");
	for (guint i = 0; i < cgroups->kills->len; i++)
		write_kill(json, &g_array_index(cgroups->kills, struct oom_kill, i));
	json_end_array(json);
	json_begin_array(json, "cgroups");
	for (guint i = 0; i < accounts->len; i++) {
		const struct account *account = &g_array_index(accounts, struct account, i);

		if (account->cgroup->parent)
			write_account(json, NULL, account);
		else
			machine = account;
	}
	json_end_array(json);
	if (machine)
		write_account(json, "machine", machine);
}
