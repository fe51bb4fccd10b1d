#include "event_fixture.h"

#include <string.h>

#include "resolve/model.h"
#include "unit.h"

#define FIRST_SPACE 7
#define STEP_NS 1000

static void keep_change(void *context, const struct change *change)
{
	g_array_append_vals(((struct fixture *)context)->changes, change, 1);
}

static uint32_t intern(void *context G_GNUC_UNUSED, const char *text)
{
	return g_quark_from_string(text);
}

static uint32_t actor_stack(void *context G_GNUC_UNUSED, const char *name G_GNUC_UNUSED)
{
	return ACTOR_STACK;
}

static uint32_t no_cgroup(void *context G_GNUC_UNUSED, uint64_t id G_GNUC_UNUSED)
{
	return 0;
}

static char *no_command(uint32_t pid G_GNUC_UNUSED)
{
	return g_strdup("");
}

static void ignore_end(void *context G_GNUC_UNUSED, uint32_t space G_GNUC_UNUSED)
{
}

void feed(struct fixture *fixture, struct event *event, size_t size, uint32_t tid, uint32_t stack)
{
	event->tid = tid;
	event->space = fixture->space;
	event->time = fixture->time += STEP_NS;
	resolver_feed(fixture->resolver, event, size, stack);
}

static void feed_region(struct fixture *fixture, uint32_t tid, enum scan_cause cause, unsigned page,
			unsigned count)
{
	struct region_event event = {.head = {.type = EVENT_REGION, .cause = cause},
				     .start = AT(page),
				     .end = AT(page + count),
				     .vm_flags = VM_READ | VM_WRITE};

	feed(fixture, &event.head, sizeof(event), tid, 0);
}

static void feed_scan_end(struct fixture *fixture, uint32_t tid, enum scan_cause cause)
{
	struct range_event event = {{.type = EVENT_SCAN_END, .cause = cause}, 0, USER_ADDRESS_END};

	feed(fixture, &event.head, sizeof(event), tid, 0);
}

static struct fixture *create(enum process_cause cause, enum scan_cause scan, unsigned pages)
{
	struct fixture *fixture = g_new0(struct fixture, 1);
	struct process_event start = {.head = {.type = EVENT_PROCESS, .cause = cause},
				      .pid = MAIN_TID};

	fixture->changes = g_array_new(FALSE, FALSE, sizeof(struct change));
	fixture->space = FIRST_SPACE;
	fixture->mapped_pages = pages;
	fixture->resolver = resolver_create(&(struct resolver_sink){.context = fixture,
								    .change = keep_change,
								    .string = intern,
								    .actor = actor_stack,
								    .cgroup = no_cgroup,
								    .command = no_command,
								    .space_ended = ignore_end},
					    NULL);
	feed(fixture, &start.head, sizeof(start), 0, 0);
	feed_region(fixture, 0, scan, 0, pages);
	feed_scan_end(fixture, 0, scan);
	return fixture;
}

struct fixture *fixture_create(unsigned pages)
{
	return create(PROCESS_EXEC, SCAN_EXEC, pages);
}

struct fixture *fixture_attach(unsigned pages)
{
	return create(PROCESS_ATTACH, SCAN_LISTING, pages);
}

void fixture_destroy(struct fixture *fixture)
{
	resolver_destroy(fixture->resolver);
	g_array_unref(fixture->changes);
	g_free(fixture);
}

void feed_faults(struct fixture *fixture, uint32_t tid, uint32_t stack, unsigned page,
		 unsigned count)
{
	for (unsigned i = 0; i < count; i++) {
		struct fault_event event = {.head = {.type = EVENT_FAULT, .cause = FAULT_PLACED},
					    .address = AT(page + i) + 8,
					    .pages = 1,
					    .counter = COUNTER_ANON,
					    .replaced = COUNTER_COUNT};

		feed(fixture, &event.head, sizeof(event), tid, stack);
	}
}

void feed_count(struct fixture *fixture, uint32_t tid, uint32_t stack, enum count_cause cause,
		int pages)
{
	struct count_event event = {.head = {.type = EVENT_COUNT, .cause = cause},
				    .pages = pages,
				    .counter = COUNTER_ANON};

	feed(fixture, &event.head, sizeof(event), tid, stack);
}

void feed_call(struct fixture *fixture, uint32_t tid, enum call_name name, unsigned page,
	       unsigned count, uint64_t third, uint64_t fourth)
{
	struct call_event event = {.head = {.type = EVENT_CALL, .cause = name},
				   .args = {AT(page), count * PAGE_BYTES, third, fourth},
				   .start = AT(page),
				   .end = AT(page + count)};

	feed(fixture, &event.head, sizeof(event), tid, 19);
}

void feed_return(struct fixture *fixture, uint32_t tid, int64_t result, unsigned page,
		 unsigned count, bool scan_follows)
{
	struct return_event event = {
		.head = {.type = EVENT_RETURN, .flags = scan_follows ? RETURN_SCAN_FOLLOWS : 0},
		.result = result,
		.start = AT(page),
		.end = AT(page + count),
		.mapped_pages = fixture->mapped_pages};

	feed(fixture, &event.head, sizeof(event), tid, 0);
}

void feed_mapped(struct fixture *fixture, uint32_t tid, unsigned page, unsigned count)
{
	feed_return(fixture, tid, (int64_t)AT(page), page, count, true);
	feed_region(fixture, tid, SCAN_CALL, page, count);
	feed_scan_end(fixture, tid, SCAN_CALL);
}

void feed_scan(struct fixture *fixture, uint32_t tid, enum scan_cause cause, const char *picture)
{
	struct pages_event event = {.head = {.type = EVENT_PAGES, .cause = cause},
				    .start = BASE,
				    .end = AT(strlen(picture))};

	for (unsigned page = 0; picture[page]; page++) {
		struct page_bits *bits = &event.bits[page / 64];

		bits->resident |= (uint64_t)(picture[page] == '#') << (page % 64);
		bits->swapped |= (uint64_t)(picture[page] == 's') << (page % 64);
		bits->anon = bits->resident | bits->swapped;
	}
	feed(fixture, &event.head, sizeof(event), tid, 0);
	feed_scan_end(fixture, tid, cause);
}

void feed_audit(struct fixture *fixture, const char *picture)
{
	struct audit_plan plan;

	fixture->time += 10000000; /* the faults so far are over */
	assert_true(resolver_next_audit(fixture->resolver, UINT64_MAX, &plan));
	feed_scan(fixture, 0, SCAN_AUDIT, picture);
	assert_false(resolver_needs_audit(fixture->resolver, plan.request.space));
}

void feed_mark(struct fixture *fixture)
{
	struct mark_event event = {.head.type = EVENT_MARK, .name = "mark"};

	feed(fixture, &event.head, sizeof(event), MAIN_TID, 0);
}

static void draw(struct picture *picture, const struct change *change)
{
	char *pages = &picture->owners[(change->start - BASE) / PAGE_BYTES], moved[FIXTURE_PAGES];
	size_t count = (change->end - change->start) / PAGE_BYTES;
	bool is_digit = change->stack > 10 && change->stack < 20;

	memcpy(moved, pages, count);
	memset(pages, '.', count);
	if (change->type == CHANGE_FILL)
		memset(pages, is_digit ? '0' + (int)change->stack - 10 : '?', count);
	else if (change->type == CHANGE_MOVE)
		memcpy(&picture->owners[(change->move.to - BASE) / PAGE_BYTES], moved, count);
	picture->fills += change->type == CHANGE_FILL;
}

static void assert_same_pages(const struct space *space, const struct space *replayed)
{
	struct holding pages = {0}, same;

	assert_memory_equal(&space->totals, &replayed->totals, sizeof(space->totals));
	while (space_next_pages(replayed, pages.end, UINT64_MAX, &pages)) {
		assert_true(space_next_pages(space, pages.start, pages.end, &same));
		assert_int_equal(same.start, pages.start);
		assert_int_equal(same.owner.stack, pages.owner.stack);
		assert_int_equal(same.owner.flags, pages.owner.flags);
		pages.end = same.end;
	}
}

/* The resolver knows each page's owner as a reader of its changes would. */
static void assert_ledger_matches_changes(const struct fixture *fixture)
{
	struct ledger *replayed = ledger_create();

	for (guint i = 0; i < fixture->changes->len; i++)
		ledger_apply(replayed, &g_array_index(fixture->changes, struct change, i));
	for (uint32_t id = 1; id <= fixture->resolver->last_space; id++)
		if (ledger_space(replayed, id))
			assert_same_pages(ledger_space(fixture->resolver->ledger, id),
					  ledger_space(replayed, id));
	ledger_destroy(replayed);
}

struct picture picture_at(struct fixture *fixture, unsigned mark)
{
	struct picture picture = {0};

	resolver_finish(fixture->resolver, fixture->time);
	assert_ledger_matches_changes(fixture);
	memset(picture.owners, '.', FIXTURE_PAGES);
	for (guint i = 0; mark && i < fixture->changes->len; i++) {
		const struct change *change = &g_array_index(fixture->changes, struct change, i);

		if (change->type == CHANGE_MARK)
			mark--;
		else if (change->type == CHANGE_UNPLACED)
			picture.unplaced += change->amount.pages;
		else if (change->type >= CHANGE_MOVE && change->type <= CHANGE_DROP)
			draw(&picture, change);
	}
	assert_int_equal(mark, 0);
	for (int end = FIXTURE_PAGES; end > 0 && picture.owners[end - 1] == '.'; end--)
		picture.owners[end - 1] = '\0';
	return picture;
}
