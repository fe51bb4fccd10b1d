#include "report/cgroups/words.h"

#include <inttypes.h>

#include "report/services/words.h"

#define NOTABLE (1 << 20)
/* A part of a limit that is named as one of those that filled it. */
#define FILLER_SHARE 10

static bool is_unseen(const struct cgroup_history *cgroup)
{
	return g_str_equal(cgroup->path, UNSEEN_CGROUP);
}

char *cgroup_name(const struct cgroup_history *cgroup)
{
	if (!cgroup->parent)
		return g_strdup("the machine");
	return is_unseen(cgroup) ? g_strdup("a cgroup out of the recorder's sight")
				 : g_strconcat("cgroup ", cgroup->path, NULL);
}

static void append_name(GString *out, const struct cgroup_history *cgroup)
{
	g_autofree char *name = cgroup_name(cgroup);

	if (!out->len)
		name[0] = g_ascii_toupper(name[0]);
	g_string_append(out, name);
}

const char *charge_label(const struct cgroup_history *cgroup, enum charge charge)
{
	/* No process is known to be in it. */
	return is_unseen(cgroup) && charge == CHARGE_UNTRACED ? "anonymous memory"
							      : charge_names[charge].label;
}

/* A reading of the machine comes before the kill, and its time must not pass for that of the kill.
 */
static struct short_text when_text(const struct oom_kill *kill)
{
	uint64_t age = kill->event->at.time - MIN(kill->reading.at.time, kill->event->at.time);

	if (kill->cgroup->parent)
		return short_printf("at the kill");
	return short_printf("%s before the kill",
			    age < NS_PER_SECOND ? "just" : duration_text(age).text);
}

static void append_holding(GString *out, const struct trace *trace, const struct account *account)
{
	const struct cgroup_reading *to = account->to;

	g_string_append_printf(out, "held %s", size_text(to->figures[FIGURE_CURRENT]).text);
	if (to->limiter == account->cgroup)
		g_string_append_printf(out, " of its %s%s",
				       account->cgroup->parent ? "limit of " : "",
				       size_text(to->limit).text);
	if (account->kill)
		g_string_append_printf(out, " %s", when_text(account->kill).text);
	else
		g_string_append_printf(out, " at %s", time_text(trace, to->at.time).text);
	if (to->limiter && to->limiter != account->cgroup)
		g_string_append_printf(out, ", under the limit of %s that %s has",
				       size_text(to->limit).text, to->limiter->path);
}

static void append_contrast(GString *out, const struct account *account)
{
	g_string_append_printf(out, " grew by %s, but the RSS in it ",
			       size_text(account->grown).text);
	if (account->traced_grown >= NOTABLE)
		g_string_append_printf(out, "by only %s. It",
				       size_text(account->traced_grown).text);
	else
		g_string_append(out, "did not. It");
}

char *account_headline(const struct trace *trace, const struct account *account)
{
	GString *out = g_string_new(NULL);
	enum charge grew = account->grew;
	struct short_text gain =
		signed_size_text(account->after.bytes[grew] - account->before.bytes[grew]);

	append_name(out, account->cgroup);
	if (account->is_shared && !account->kill) {
		g_string_append_printf(
			out, ", which other processes share, gained %s in %s, which is in no RSS.",
			size_text(account->after.bytes[CHARGE_TMPFS] -
				  account->before.bytes[CHARGE_TMPFS])
				.text,
			charge_names[CHARGE_TMPFS].label);
		return g_string_free(out, FALSE);
	}
	if (account->relevance == RELEVANCE_LEAD && !account->kill)
		append_contrast(out, account);
	g_string_append_c(out, ' ');
	append_holding(out, trace, account);
	g_string_append_c(out, '.');
	if (account->relevance >= RELEVANCE_TABLE && account->grown >= NOTABLE)
		g_string_append_printf(
			out, " What grew most%s%s is %s (%s).", account->is_late ? " since " : "",
			account->is_late ? time_text(trace, account->from->at.time).text : "",
			charge_label(account->cgroup, grew),
			grew == CHARGE_TRACED && account->to->traced_swap ? "with their swap"
									  : gain.text);
	return g_string_free(out, FALSE);
}

static char *reclaimable_remark(const struct cgroup_reading *reading, enum charge charge)
{
	struct charges charges = charges_of(reading);
	int64_t dirty = MIN(reading->figures[FIGURE_DIRTY], charges.reclaimable[charge]);
	GString *out = g_string_new(NULL);

	if (charge == CHARGE_CACHE || charges.reclaimable[charge] >= NOTABLE)
		g_string_append_printf(out, "%s can be reclaimed",
				       size_text(charges.reclaimable[charge]).text);
	if (charge == CHARGE_CACHE && dirty >= NOTABLE)
		g_string_append_printf(out, ", %s of it once it is written", size_text(dirty).text);
	if (charge == CHARGE_KERNEL && reading->figures[FIGURE_RECORDER])
		g_string_append_printf(out, "%swith rssblame's buffers", out->len ? "; " : "");
	return g_string_free(out, !out->len);
}

char *charge_remark(const struct cgroup_reading *reading, enum charge charge)
{
	int64_t elsewhere = charges_of(reading).elsewhere;

	if (charge == CHARGE_CACHE || charge == CHARGE_KERNEL)
		return reclaimable_remark(reading, charge);
	if (charge == CHARGE_TRACED && elsewhere >= MAX(NOTABLE, reading->traced[KIND_ANON] / 8))
		return g_strdup_printf("%s more is charged elsewhere", size_text(elsewhere).text);
	if (charge == CHARGE_TMPFS && !(reading->limiter && is_unseen(reading->limiter)))
		return g_strdup(reading->figures[FIGURE_SWAP_LIMIT]
					? "in no traced RSS; it can only be swapped"
					: "in no traced RSS; it cannot be reclaimed");
	if (charge == CHARGE_SWAP)
		return g_strdup_printf(
			"%s of traced processes; at most %s",
			size_text(CLAMP(reading->traced_swap, 0, reading->figures[FIGURE_SWAP]))
				.text,
			size_text(reading->figures[FIGURE_SWAP_LIMIT]).text);
	return NULL;
}

/* A forecast is not known to three digits. */
static struct short_text rough_text(uint64_t nanoseconds)
{
	static const struct {
		uint64_t seconds;
		const char *name;
	} units[] = {{86400, "days"}, {3600, "hours"}, {60, "minutes"}, {1, "s"}};
	uint64_t seconds = MAX((nanoseconds + NS_PER_SECOND / 2) / NS_PER_SECOND, 1);
	size_t i = 0;

	while (units[i].seconds > 1 && seconds < 3 * units[i].seconds)
		i++;
	return short_printf("%" PRIu64 " %s", (seconds + units[i].seconds / 2) / units[i].seconds,
			    units[i].name);
}

static void append_rise(GString *out, const struct forecast *forecast)
{
	bool is_full = forecast->to_limit < NS_PER_SECOND / 2;

	g_string_append_printf(out, " is gaining %s that cannot be reclaimed, most of it %s.",
			       rate_text(forecast->bytes_per_second).text,
			       charge_names[forecast->rising].label);
	if (is_full)
		g_string_append(out, " It has reached its limit");
	else
		g_string_append_printf(out, " At this rate it will reach %s of %s in about %s",
				       forecast->cgroup->parent ? "its limit" : "the end",
				       size_text(forecast->last->figures[FIGURE_LIMIT]).text,
				       rough_text(forecast->to_limit).text);
	if (forecast->to_kill > forecast->to_limit)
		g_string_append_printf(out, ", and its swap will be full in about %s",
				       rough_text(forecast->to_kill).text);
	g_string_append(out, ": then comes an OOM kill.");
}

static void append_forecast(GString *out, const struct account *account)
{
	const struct forecast *forecast = &account->forecast;
	const int64_t *figures = forecast->last->figures;
	int64_t reclaimable = charges_of(forecast->last).all_reclaimable;
	struct short_text room =
		size_text(MAX(figures[FIGURE_LIMIT] - figures[FIGURE_CURRENT] + reclaimable, 0));

	if (forecast->cgroup == account->cgroup)
		g_string_append(out, "It");
	else
		append_name(out, forecast->cgroup);
	if (forecast->outlook == OUTLOOK_RISING)
		append_rise(out, forecast);
	else if (forecast->outlook == OUTLOOK_TIGHT)
		g_string_append_printf(out, " is nearly full: only %s is free or can be reclaimed.",
				       room.text);
	else if (forecast->outlook == OUTLOOK_STOPPED)
		g_string_append_printf(
			out, " has room for %s, and no steady rise to forecast from.", room.text);
	else
		g_string_append_printf(out,
				       " holds %s that the kernel reclaims as needed, which leads "
				       "to no OOM kill. There is room for %s.",
				       size_text(reclaimable).text, room.text);
}

static int64_t count_of(const struct account *account, enum figure figure)
{
	return account->to->figures[figure] - account->from->figures[figure];
}

char *account_outlook(const struct account *account)
{
	GString *out = g_string_new(NULL);
	int64_t high = account->to->figures[FIGURE_HIGH], kills = count_of(account, FIGURE_KILLS);

	if (account->forecast.outlook && !account->is_shared)
		append_forecast(out, account);
	if (high != NO_LIMIT && count_of(account, FIGURE_THROTTLES) > 0)
		g_string_append_printf(
			out,
			"%sIt passed its memory.high of %s, where the kernel slows it "
			"down.",
			out->len ? " " : "", size_text(high).text);
	if (kills > 0 && !account->kill)
		g_string_append_printf(out, "%sThe OOM killer killed %" PRId64 " process%s in it.",
				       out->len ? " " : "", kills, kills == 1 ? "" : "es");
	return g_string_free(out, !out->len);
}

/* Returns whether it names the victim. */
static bool append_traced(GString *out, const struct oom_kill *kill, int64_t bytes)
{
	const struct cgroup_reading *reading = &kill->reading;
	const struct trace_identity *largest = reading->largest;
	bool is_victim = largest && largest->process == kill->event->identity->process;

	if (!largest || reading->largest_bytes < bytes / 2) {
		g_string_append_printf(out, "%u traced processes (%s)", reading->processes,
				       size_text(bytes).text);
		return false;
	}
	if (is_victim)
		g_string_append(out, "the victim (");
	else
		g_string_append_printf(out, "%s (PID %s, ", largest->comm,
				       largest->process->pid_text);
	g_string_append_printf(out, "%s)", size_text(MIN(reading->largest_bytes, bytes)).text);
	if (bytes - reading->largest_bytes >= reading->figures[FIGURE_CURRENT] / FILLER_SHARE)
		g_string_append_printf(out, " with other traced processes (%s)",
				       size_text(bytes - reading->largest_bytes).text);
	return is_victim;
}

static const char *filler_label(const struct oom_kill *kill, enum charge charge)
{
	if (charge == CHARGE_KERNEL && kill->reading.figures[FIGURE_RECORDER])
		return "kernel memory, with rssblame's buffers";
	return charge == CHARGE_REMAINDER ? "memory that the kernel does not itemise"
					  : charge_label(kill->cgroup, charge);
}

static void append_fillers(GString *out, const struct oom_kill *kill)
{
	struct charges charges = charges_of(&kill->reading);
	int64_t *bytes = charges.bytes, current = kill->reading.figures[FIGURE_CURRENT];
	bool names_victim = false;

	bytes[CHARGE_TRACED] += bytes[CHARGE_TRACED_SHMEM];
	bytes[CHARGE_TRACED_SHMEM] = 0;
	g_string_append(out, " What filled it");
	if (!kill->cgroup->parent)
		g_string_append_printf(out, ", %s", when_text(kill).text);
	for (int named = 0; named < CHARGE_SWAP; named++) {
		enum charge most = 0;

		for (enum charge charge = 0; charge < CHARGE_SWAP; charge++)
			most = bytes[charge] > bytes[most] ? charge : most;
		if (named && bytes[most] <= current / FILLER_SHARE)
			break;
		g_string_append(out, named ? " and " : ": ");
		if (most == CHARGE_TRACED)
			names_victim = append_traced(out, kill, bytes[most]);
		else
			g_string_append_printf(out, "%s (%s)", filler_label(kill, most),
					       size_text(bytes[most]).text);
		bytes[most] = 0;
	}
	g_string_append_c(out, '.');
	if (!names_victim && kill->victim_bytes < current / 2)
		g_string_append_printf(out, " The victim held only %s.",
				       size_text(kill->victim_bytes).text);
}

char *kill_explanation(const struct oom_kill *kill)
{
	const struct cgroup_history *cgroup = kill->cgroup;
	const char *own = kill->event->identity->cgroup;
	GString *out = g_string_new(NULL);

	if (kill->cause == READING_MACHINE_KILL) {
		g_string_append(out, "No cgroup's limit was hit: the machine ran out of memory.");
	} else if (cgroup) {
		append_name(out, cgroup);
		if (!is_unseen(cgroup) && *own && !g_str_equal(own, cgroup->path))
			g_string_append_printf(out, ", above the victim's %s,", own);
		g_string_append_printf(out, " hit its limit of %s.",
				       size_text(kill->reading.figures[FIGURE_LIMIT]).text);
	}
	if (cgroup)
		append_fillers(out, kill);
	return g_string_free(out, !out->len);
}
