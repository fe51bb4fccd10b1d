/* The resolver, on orders of events that live runs meet only by chance. */
#include "unit.h"

#include <errno.h>
#include <sys/mman.h>

#include "event_fixture.h"

enum { A = MAIN_TID, B };

static void assert_ledger(struct fixture *fixture, unsigned mark, const char *owners,
			  int64_t unplaced)
{
	struct picture picture = picture_at(fixture, mark);

	assert_string_equal(picture.owners, owners);
	assert_int_equal(picture.unplaced, unplaced);
}

TEST(two_threads_grow_a_run_each)
{
	g_autoptr(Fixture) fixture = fixture_create(8);

	for (unsigned page = 0; page < 4; page++) {
		feed_faults(fixture, A, 11, page, 1);
		feed_faults(fixture, B, 12, 7 - page, 1);
	}
	feed_mark(fixture);
	assert_ledger(fixture, 1, "11112222", 0);
	assert_int_equal(picture_at(fixture, 1).fills, 2);
}

static void feed_run(struct fixture *fixture, uint32_t tid, uint32_t stack, unsigned page,
		     int pages)
{
	struct fault_event run = {.head = {.type = EVENT_FAULT, .cause = FAULT_RUN},
				  .address = AT(page) + 8,
				  .pages = pages,
				  .counter = COUNTER_ANON,
				  .replaced = COUNTER_COUNT};

	feed(fixture, &run.head, sizeof(run), tid, stack);
}

TEST(a_run_fills_its_pages_in_one_change)
{
	g_autoptr(Fixture) fixture = fixture_create(8);

	feed_run(fixture, A, 11, 1, 4);
	feed_mark(fixture);
	assert_ledger(fixture, 1, ".1111", 0);
	assert_int_equal(picture_at(fixture, 1).fills, 1);
}

TEST(a_run_that_enters_a_moving_range_waits_for_the_move)
{
	g_autoptr(Fixture) fixture = fixture_create(6);

	feed_faults(fixture, A, 11, 2, 2);
	feed_call(fixture, A, CALL_MREMAP, 2, 2, 2 * PAGE_BYTES, MREMAP_MAYMOVE | MREMAP_DONTUNMAP);
	feed_run(fixture, B, 12, 0, 3);
	feed_mapped(fixture, A, 6, 2);
	feed_mark(fixture);
	assert_ledger(fixture, 1, "222...11", 0);
}

TEST(a_release_happens_at_its_amounts)
{
	g_autoptr(Fixture) fixture = fixture_create(8);

	feed_faults(fixture, A, 11, 0, 8);
	feed_call(fixture, B, CALL_MUNMAP, 2, 5, 0, 0);
	feed_mark(fixture);
	feed_count(fixture, B, 0, COUNT_CALL, -3);
	feed_mark(fixture);
	feed_count(fixture, B, 0, COUNT_CALL, -2);
	feed_return(fixture, B, 0, 2, 5, false);
	feed_mark(fixture);
	assert_ledger(fixture, 1, "11111111", 0);
	assert_ledger(fixture, 2, "11...111", 0);
	assert_ledger(fixture, 3, "11.....1", 0);
}

TEST(a_failed_call_changes_nothing)
{
	g_autoptr(Fixture) fixture = fixture_create(4);

	feed_faults(fixture, A, 11, 0, 4);
	feed_call(fixture, A, CALL_MUNMAP, 0, 4, 0, 0);
	feed_return(fixture, A, -EINVAL, 0, 4, false);
	feed_mark(fixture);
	assert_ledger(fixture, 1, "1111", 0);
}

TEST(a_late_munmap_return_keeps_the_next_mapping)
{
	g_autoptr(Fixture) fixture = fixture_create(4);

	feed_faults(fixture, A, 11, 0, 4);
	feed_call(fixture, A, CALL_MUNMAP, 0, 4, 0, 0);
	feed_call(fixture, B, CALL_MMAP, 0, 0, 0, 0);
	feed_count(fixture, A, 0, COUNT_CALL, -4);
	feed_mapped(fixture, B, 0, 4);
	feed_faults(fixture, B, 12, 1, 2);
	feed_return(fixture, A, 0, 0, 4, false);
	feed_mark(fixture);
	assert_ledger(fixture, 1, ".22", 0);
	assert_false(resolver_has_audits(fixture->resolver));
}

TEST(a_late_mremap_return_moves_only_its_own_pages)
{
	g_autoptr(Fixture) fixture = fixture_create(4);

	feed_faults(fixture, A, 11, 0, 3);
	feed_call(fixture, A, CALL_MREMAP, 0, 4, 6 * PAGE_BYTES, MREMAP_MAYMOVE);
	feed_call(fixture, B, CALL_MMAP, 0, 0, 0, 0);
	feed_mapped(fixture, B, 0, 4);
	feed_faults(fixture, B, 12, 2, 2);
	feed_mapped(fixture, A, 6, 6);
	feed_mark(fixture);
	assert_ledger(fixture, 1, "..22..111", 0);
}

TEST(pages_that_a_move_brought_are_released_before_it_returns)
{
	g_autoptr(Fixture) fixture = fixture_create(8);

	feed_faults(fixture, A, 11, 0, 4);
	feed_call(fixture, A, CALL_UFFDIO_MOVE, 0, 4, AT(4), 0);
	feed_call(fixture, B, CALL_MADVISE, 5, 2, MADV_DONTNEED, 0);
	feed_count(fixture, B, 0, COUNT_CALL, -2);
	feed_return(fixture, B, 0, 5, 2, false);
	feed_return(fixture, A, 0, 4, 4, false);
	feed_mark(fixture);
	assert_ledger(fixture, 1, "....1..1", 0);
	assert_false(resolver_has_audits(fixture->resolver));
}

TEST(pages_faulted_during_madvise_are_settled_by_its_scan)
{
	g_autoptr(Fixture) fixture = fixture_create(6);

	feed_faults(fixture, A, 11, 0, 3);
	feed_call(fixture, A, CALL_MADVISE, 0, 6, MADV_DONTNEED, 0);
	feed_faults(fixture, B, 12, 4, 1);
	feed_count(fixture, A, 0, COUNT_CALL, -4);
	feed_faults(fixture, B, 13, 1, 1);
	feed_return(fixture, A, 0, 0, 6, true);
	feed_scan(fixture, A, SCAN_CALL, ".#....");
	feed_mark(fixture);
	assert_ledger(fixture, 1, ".3", 0);
	assert_false(resolver_has_audits(fixture->resolver));
}

TEST(a_race_on_the_counter_leaves_no_trace)
{
	g_autoptr(Fixture) fixture = fixture_create(8);

	feed_faults(fixture, A, 11, 0, 4);
	feed_call(fixture, A, CALL_MUNMAP, 0, 4, 0, 0);
	feed_count(fixture, A, 0, COUNT_CALL, 28);
	feed_count(fixture, 0, 0, COUNT_SKEW, -32);
	feed_faults(fixture, B, 12, 5, 1);
	fixture->mapped_pages = 4;
	feed_return(fixture, A, 0, 0, 4, false);
	feed_mark(fixture);
	assert_ledger(fixture, 1, ".....2", 0);
	assert_false(resolver_has_audits(fixture->resolver));
}

TEST(the_audit_dates_a_reclaim_back)
{
	g_autoptr(Fixture) fixture = fixture_create(8);

	feed_faults(fixture, A, 11, 0, 4);
	feed_faults(fixture, A, 12, 4, 4);
	feed_mark(fixture);
	feed_count(fixture, 0, 0, COUNT_FOREIGN, -3);
	feed_mark(fixture);
	feed_audit(fixture, "###..#.#");
	assert_ledger(fixture, 1, "11112222", 0);
	assert_ledger(fixture, 2, "111..2.2", 0);
}

TEST(a_correction_never_precedes_the_page_that_it_takes)
{
	g_autoptr(Fixture) fixture = fixture_create(4);

	feed_faults(fixture, A, 11, 2, 2);
	feed_count(fixture, 0, 0, COUNT_FOREIGN, -1);
	feed_mark(fixture);
	feed_faults(fixture, A, 12, 0, 1);
	feed_count(fixture, 0, 0, COUNT_FOREIGN, -1);
	feed_mark(fixture);
	feed_audit(fixture, "..#.");
	assert_ledger(fixture, 1, "..1", 0);
	assert_ledger(fixture, 2, "..1", 0);
}

TEST(a_refault_shows_where_a_reclaim_was)
{
	g_autoptr(Fixture) fixture = fixture_create(4);

	feed_faults(fixture, A, 11, 0, 4);
	feed_count(fixture, 0, 0, COUNT_FOREIGN, -1);
	feed_mark(fixture);
	feed_faults(fixture, A, 12, 2, 1);
	feed_mark(fixture);
	assert_ledger(fixture, 1, "11.1", 0);
	assert_ledger(fixture, 2, "1121", 0);
}

TEST(an_audit_keeps_a_page_that_is_being_copied)
{
	g_autoptr(Fixture) fixture = fixture_create(4);
	struct fault_event copy = {.head = {.type = EVENT_FAULT, .cause = FAULT_COPY},
				   .address = AT(0)};

	feed_faults(fixture, A, 11, 0, 4);
	feed_count(fixture, 0, 0, COUNT_FOREIGN, -1);
	feed(fixture, &copy.head, sizeof(copy), A, 12);
	feed_scan(fixture, 0, SCAN_AUDIT, ".##.");
	feed_mark(fixture);
	assert_ledger(fixture, 1, "211", 0);
}

TEST(a_slow_audit_keeps_the_total_and_settles_late)
{
	g_autoptr(Fixture) fixture = fixture_create(4);

	feed_count(fixture, A, 13, COUNT_OWN, 2);
	feed_mark(fixture);
	resolver_flush(fixture->resolver, fixture->time += 2000000000);
	feed_audit(fixture, ".##.");
	feed_mark(fixture);
	assert_ledger(fixture, 1, "", 2);
	assert_ledger(fixture, 2, ".33", 0);
}

TEST(pages_that_came_and_went_unseen_do_not_pile_up)
{
	g_autoptr(Fixture) fixture = fixture_create(4);

	feed_count(fixture, A, 13, COUNT_OWN, 4);
	feed_call(fixture, A, CALL_MADVISE, 0, 4, MADV_DONTNEED, 0);
	feed_count(fixture, A, 0, COUNT_CALL, -4);
	feed_return(fixture, A, 0, 0, 4, false);
	assert_false(resolver_has_audits(fixture->resolver));
	feed_mark(fixture);
	assert_ledger(fixture, 1, "", 0);
}

TEST(a_page_that_is_mapped_behind_the_first_audit_is_from_before_tracing)
{
	g_autoptr(Fixture) fixture = fixture_attach(4);
	struct audit_plan plan;

	feed_count(fixture, 0, 0, COUNT_BASELINE, 3);
	assert_true(resolver_next_audit(fixture->resolver, UINT64_MAX, &plan));
	feed_scan(fixture, 0, SCAN_AUDIT, "##..");
	feed_faults(fixture, A, 11, 3, 1);
	feed_mark(fixture);
	feed_audit(fixture, "####");
	feed_mark(fixture);
	assert_ledger(fixture, 2, "???1", 0);
	for (guint i = 0; i < fixture->changes->len; i++) {
		const struct change *change = &g_array_index(fixture->changes, struct change, i);

		if ((change->type != CHANGE_FILL && change->type != CHANGE_UNPLACED) ||
		    change->stack == 11)
			continue;
		assert_int_equal(change->stack, STACK_BEFORE_TRACING);
		assert_true(change->flags & (PAGES_BASELINE | PAGES_SETTLED));
	}
}

TEST(lost_records_are_made_up_for)
{
	g_autoptr(Fixture) fixture = fixture_create(6);
	struct unsent_event unsent = {.head.type = EVENT_UNSENT, .amounts.pages[COUNTER_ANON] = 1};
	struct recount_event recount = {
		.head = {.type = EVENT_RECOUNT, .flags = RECOUNT_AFTER_LOSS}};

	feed_faults(fixture, A, 11, 0, 3);
	feed_call(fixture, B, CALL_MADVISE, 0, 2, MADV_DONTNEED, 0);
	feed(fixture, &unsent.head, sizeof(unsent), 0, 0);
	feed(fixture, &recount.head, sizeof(recount), 0, 0);
	feed_mark(fixture);
	feed_audit(fixture, "..####");
	feed_mark(fixture);
	assert_ledger(fixture, 1, "111", 1);
	assert_ledger(fixture, 2, "..1???", 0);
}

TEST(a_flush_within_a_fork_takes_nothing_from_the_child)
{
	g_autoptr(Fixture) fixture = fixture_create(4);
	struct process_event fork = {.head = {.type = EVENT_PROCESS, .cause = PROCESS_FORK},
				     .pid = B,
				     .parent_pid = A,
				     .parent_space = fixture->space};
	struct recount_event counts = {.head.type = EVENT_RECOUNT, .unseen[COUNTER_ANON] = 3};
	int64_t unplaced = 0;
	const struct change *change;

	feed_faults(fixture, A, 11, 0, 3);
	fixture->space++;
	feed(fixture, &fork.head, sizeof(fork), 0, 0);
	resolver_flush(fixture->resolver, fixture->time);
	feed(fixture, &counts.head, sizeof(counts), 0, 0);
	feed_scan(fixture, 0, SCAN_FORK, "###.");
	resolver_finish(fixture->resolver, fixture->time);
	for (change = (void *)fixture->changes->data;
	     change->type != CHANGE_PROCESS_START || change->identity.pid != B; change++)
		unplaced += change->type == CHANGE_UNPLACED ? change->amount.pages : 0;
	assert_int_equal(unplaced, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(two_threads_grow_a_run_each),
		cmocka_unit_test(a_run_fills_its_pages_in_one_change),
		cmocka_unit_test(a_run_that_enters_a_moving_range_waits_for_the_move),
		cmocka_unit_test(a_release_happens_at_its_amounts),
		cmocka_unit_test(a_failed_call_changes_nothing),
		cmocka_unit_test(a_late_munmap_return_keeps_the_next_mapping),
		cmocka_unit_test(a_late_mremap_return_moves_only_its_own_pages),
		cmocka_unit_test(pages_that_a_move_brought_are_released_before_it_returns),
		cmocka_unit_test(pages_faulted_during_madvise_are_settled_by_its_scan),
		cmocka_unit_test(a_race_on_the_counter_leaves_no_trace),
		cmocka_unit_test(the_audit_dates_a_reclaim_back),
		cmocka_unit_test(a_correction_never_precedes_the_page_that_it_takes),
		cmocka_unit_test(a_refault_shows_where_a_reclaim_was),
		cmocka_unit_test(an_audit_keeps_a_page_that_is_being_copied),
		cmocka_unit_test(a_slow_audit_keeps_the_total_and_settles_late),
		cmocka_unit_test(pages_that_came_and_went_unseen_do_not_pile_up),
		cmocka_unit_test(
			a_page_that_is_mapped_behind_the_first_audit_is_from_before_tracing),
		cmocka_unit_test(lost_records_are_made_up_for),
		cmocka_unit_test(a_flush_within_a_fork_takes_nothing_from_the_child),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
