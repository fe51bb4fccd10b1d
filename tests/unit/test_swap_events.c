/* The resolver, on pages that go to swap and come back. */
#include "unit.h"

#include <sys/mman.h>

#include "event_fixture.h"
#include "ledger/ledger.h"

enum { A = MAIN_TID, TOUCHER = 19 };

static void feed_swap_count(struct fixture *fixture, enum count_cause cause, int pages)
{
	struct count_event event = {.head = {.type = EVENT_COUNT, .cause = cause},
				    .pages = pages,
				    .counter = COUNTER_SWAP};

	feed(fixture, &event.head, sizeof(event), cause == COUNT_CALL ? A : 0, 0);
}

static void feed_reclaim(struct fixture *fixture, unsigned pages)
{
	while (pages--) {
		feed_count(fixture, 0, 0, COUNT_FOREIGN, -1);
		feed_swap_count(fixture, COUNT_FOREIGN, 1);
	}
}

static void feed_swap_ins(struct fixture *fixture, unsigned page, unsigned count)
{
	for (unsigned i = 0; i < count; i++) {
		struct fault_event event = {.head = {.type = EVENT_FAULT, .cause = FAULT_SWAP_IN},
					    .address = AT(page + i),
					    .pages = 1,
					    .counter = COUNTER_ANON,
					    .replaced = COUNTER_COUNT};

		feed_swap_count(fixture, COUNT_OWN, -1);
		feed(fixture, &event.head, sizeof(event), A, TOUCHER);
	}
}

/* Two pages each of the owners 1, 2 and 3. */
static struct fixture *create_filled(void)
{
	struct fixture *fixture = fixture_create(8);

	for (unsigned owner = 1; owner <= 3; owner++)
		feed_faults(fixture, A, 10 + owner, 2 * (owner - 1), 2);
	return fixture;
}

static char owner_at(const struct space *space, unsigned page)
{
	struct holding run;
	bool resident = space_next_pages(space, AT(page), AT(page + 1), &run);

	if (!resident && !space_next_swapped(space, AT(page), AT(page + 1), &run))
		return '.';
	if (run.owner.stack <= 10)
		return run.owner.stack == STACK_LOST ? 'L' : '?';
	return (resident ? '1' : 'a') + run.owner.stack - 11;
}

/*
 * Replays up to a mark. An owner is a digit, or a letter for a page in swap. No page may lack an
 * address, and the footprint must never have been above `peak` pages.
 */
static void assert_at_mark(struct fixture *fixture, unsigned mark, const char *owners, int64_t peak)
{
	struct ledger *ledger = ledger_create();
	const struct space *space = NULL;
	int64_t highest = 0;

	assert_int_equal(picture_at(fixture, mark).unplaced, 0);
	for (guint i = 0; mark; i++) {
		const struct change *change = &g_array_index(fixture->changes, struct change, i);

		mark -= change->type == CHANGE_MARK;
		ledger_apply(ledger, change);
		space = ledger_space(ledger, 1);
		highest = MAX(highest, totals_size(&space->totals, MEASURE_SWAP));
	}
	char found[FIXTURE_PAGES + 1] = "";

	for (unsigned page = 0; owners[page]; page++)
		found[page] = owner_at(space, page);
	assert_string_equal(found, owners);
	assert_int_equal(space_unplaced_swap(space), 0);
	assert_int_equal(highest / PAGE_BYTES, peak);
	ledger_destroy(ledger);
}

TEST(the_audit_dates_a_swap_out_back)
{
	g_autoptr(Fixture) fixture = create_filled();

	feed_reclaim(fixture, 3);
	feed_mark(fixture);
	feed_audit(fixture, "#sss##");
	feed_swap_ins(fixture, 2, 1);
	feed_mark(fixture);
	assert_at_mark(fixture, 1, "1abb33", 6);
	assert_at_mark(fixture, 2, "1a2b33", 6);
}

TEST(a_page_that_is_back_before_the_audit_keeps_its_owner_unless_it_was_dropped)
{
	g_autoptr(Fixture) fixture = create_filled();

	feed_reclaim(fixture, 1);
	feed_count(fixture, 0, 0, COUNT_FOREIGN, -1);
	feed_mark(fixture);
	feed_swap_ins(fixture, 0, 1);
	feed_faults(fixture, A, 14, 3, 1);
	feed_mark(fixture);
	assert_at_mark(fixture, 1, "a12.33", 6);
	assert_at_mark(fixture, 2, "112433", 6);
}

TEST(a_large_folio_comes_back_whole_and_one_page_of_it_is_copied)
{
	g_autoptr(Fixture) fixture = create_filled();
	struct fault_event event = {.head = {.type = EVENT_FAULT, .cause = FAULT_SWAP_IN},
				    .address = AT(2),
				    .pages = 4,
				    .counter = COUNTER_ANON,
				    .replaced = COUNTER_COUNT};

	feed_reclaim(fixture, 6);
	feed_audit(fixture, "ssssss");
	feed_swap_count(fixture, COUNT_OWN, -4);
	feed(fixture, &event.head, sizeof(event), A, TOUCHER);
	event.head.cause = FAULT_COPY;
	feed(fixture, &event.head, sizeof(event), A, TOUCHER);
	feed_scan(fixture, A, SCAN_FAULT, "s####s");
	feed_mark(fixture);
	assert_at_mark(fixture, 1, "a1923c", 6);
}

TEST(thrashing_in_order_takes_few_changes)
{
	g_autoptr(Fixture) fixture = fixture_create(64);

	feed_faults(fixture, A, 11, 0, 64);
	for (unsigned round = 0; round < 8; round++) {
		feed_reclaim(fixture, 32);
		feed_swap_ins(fixture, round % 2 * 32, 32);
	}
	feed_mark(fixture);
	assert_at_mark(fixture, 1, "1111111111111111", 64);
	assert_in_range(fixture->changes->len, 8 * 4, 8 * 5 + 8);
}

TEST(pages_that_are_unmapped_before_the_audit_were_in_swap_until_then)
{
	g_autoptr(Fixture) fixture = create_filled();

	feed_reclaim(fixture, 4);
	feed_mark(fixture);
	feed_call(fixture, A, CALL_MUNMAP, 0, 4, 0, 0);
	feed_swap_count(fixture, COUNT_CALL, -4);
	fixture->mapped_pages -= 4;
	feed_return(fixture, A, 0, 0, 4, false);
	feed_mark(fixture);
	assert_at_mark(fixture, 1, "aabb33", 6);
	assert_at_mark(fixture, 2, "....33", 6);
}

TEST(a_release_takes_pages_in_swap_at_its_amounts)
{
	g_autoptr(Fixture) fixture = create_filled();

	feed_reclaim(fixture, 4);
	feed_audit(fixture, "ss##ss");
	feed_call(fixture, A, CALL_MADVISE, 0, 6, MADV_DONTNEED, 0);
	feed_swap_count(fixture, COUNT_CALL, -2);
	feed_mark(fixture);
	assert_at_mark(fixture, 1, "..22cc", 6);
}

TEST(a_page_that_one_audit_catches_on_its_way_keeps_its_owner)
{
	g_autoptr(Fixture) fixture = create_filled();
	struct audit_plan plan;

	feed_reclaim(fixture, 1);
	feed_count(fixture, 0, 0, COUNT_FOREIGN, -1);
	fixture->time += 10000000;
	assert_true(resolver_next_audit(fixture->resolver, UINT64_MAX, &plan));
	feed_scan(fixture, 0, SCAN_AUDIT, "s.####");
	feed_swap_count(fixture, COUNT_FOREIGN, 1);
	feed_audit(fixture, "ss####");
	feed_mark(fixture);
	assert_at_mark(fixture, 1, "aa2233", 6);
}

TEST(a_second_audit_ends_a_page_that_was_dropped_amid_swapping)
{
	g_autoptr(Fixture) fixture = create_filled();

	feed_reclaim(fixture, 1);
	feed_count(fixture, 0, 0, COUNT_FOREIGN, -1);
	feed_mark(fixture);
	fixture->time += 10000000;
	feed_scan(fixture, 0, SCAN_AUDIT, "s.####");
	feed_audit(fixture, "s.####");
	assert_at_mark(fixture, 1, "a.2233", 6);
}

TEST(a_thread_knows_at_once_what_is_gone_after_its_own_reclaim)
{
	g_autoptr(Fixture) fixture = create_filled();

	feed_count(fixture, A, TOUCHER, COUNT_OWN, -1);
	feed_swap_count(fixture, COUNT_OWN, 1);
	feed_count(fixture, A, TOUCHER, COUNT_OWN, -1);
	fixture->time += 10000000;
	feed_scan(fixture, A, SCAN_AUDIT, "s.####");
	feed_mark(fixture);
	assert_at_mark(fixture, 1, "a.2233", 6);
}

TEST(a_page_that_a_call_copies_out_of_swap_keeps_its_owner)
{
	g_autoptr(Fixture) fixture = create_filled();
	struct copy_event copy = {
		.head = {.type = EVENT_COPY, .cause = COPY_FORCED}, .start = AT(0), .end = AT(1)};

	feed_reclaim(fixture, 1);
	feed_swap_count(fixture, COUNT_OWN, -1);
	feed_count(fixture, A, TOUCHER, COUNT_OWN, 1);
	feed(fixture, &copy.head, sizeof(copy), A, TOUCHER);
	feed_audit(fixture, "######");
	feed_mark(fixture);
	assert_at_mark(fixture, 1, "112233", 6);
}

TEST(pages_that_another_process_brings_back_make_no_peak)
{
	g_autoptr(Fixture) fixture = create_filled();

	feed_reclaim(fixture, 4);
	feed_audit(fixture, "ssss##");
	/* As swapoff counts, and then as a debugger's read does, with a pause at the worst place.
	 */
	feed_swap_count(fixture, COUNT_FOREIGN, -1);
	feed_count(fixture, 0, 0, COUNT_FOREIGN, 1);
	for (int page = 1; page < 4; page++) {
		feed_count(fixture, 0, 0, COUNT_FOREIGN, 1);
		fixture->time += page == 2 ? 5000000 : 0;
		feed_swap_count(fixture, COUNT_FOREIGN, -1);
	}
	feed_mark(fixture);
	feed_audit(fixture, "######");
	assert_at_mark(fixture, 1, "112233", 6);
}

TEST(pages_that_came_and_left_during_a_loss_are_not_the_touchers)
{
	g_autoptr(Fixture) fixture = create_filled();
	/* Two new pages, and then three went out. */
	struct unsent_event unsent = {
		.head.type = EVENT_UNSENT,
		.amounts = {.pages = {[COUNTER_ANON] = -1, [COUNTER_SWAP] = 3},
			    .fall = {[COUNTER_ANON] = 3, [COUNTER_SWAP] = -3}}};

	feed(fixture, &unsent.head, sizeof(unsent), 0, 0);
	feed_swap_ins(fixture, 6, 1);
	feed_audit(fixture, "s######s");
	feed_mark(fixture);
	assert_at_mark(fixture, 1, "a12233LL", 8);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_audit_dates_a_swap_out_back),
		cmocka_unit_test(
			a_page_that_is_back_before_the_audit_keeps_its_owner_unless_it_was_dropped),
		cmocka_unit_test(a_large_folio_comes_back_whole_and_one_page_of_it_is_copied),
		cmocka_unit_test(thrashing_in_order_takes_few_changes),
		cmocka_unit_test(pages_that_are_unmapped_before_the_audit_were_in_swap_until_then),
		cmocka_unit_test(a_release_takes_pages_in_swap_at_its_amounts),
		cmocka_unit_test(a_page_that_one_audit_catches_on_its_way_keeps_its_owner),
		cmocka_unit_test(a_second_audit_ends_a_page_that_was_dropped_amid_swapping),
		cmocka_unit_test(a_thread_knows_at_once_what_is_gone_after_its_own_reclaim),
		cmocka_unit_test(a_page_that_a_call_copies_out_of_swap_keeps_its_owner),
		cmocka_unit_test(pages_that_another_process_brings_back_make_no_peak),
		cmocka_unit_test(pages_that_came_and_left_during_a_loss_are_not_the_touchers),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
