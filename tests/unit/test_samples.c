/* What the resolver makes of a heap sampler's reports, its table, and a loss. */
#include "event_fixture.h"
#include "ledger/ledger.h"
#include "unit.h"

#define MEAN 4096
#define STATE 0x7000

static void report(struct fixture *fixture, enum sampler_report what, uint32_t stack,
		   uint64_t first, uint64_t second)
{
	struct sample_event event = {{.type = EVENT_SAMPLE, .cause = what},
				     {first, second, second}};

	feed(fixture, &event.head, sizeof(event), MAIN_TID, stack);
}

static void lose_samples(struct fixture *fixture)
{
	struct unsent_event event = {.head = {.type = EVENT_UNSENT, .flags = UNSENT_SAMPLES}};

	feed(fixture, &event.head, sizeof(event), 0, 0);
}

/* The table has a block of 100 bytes at each page with a `#`. */
static void list(struct fixture *fixture, const char *picture)
{
	g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(struct sampler_entry));
	struct listing_request request;

	assert_true(resolver_next_listing(fixture->resolver, &request));
	assert_int_equal(request.state, STATE);
	for (unsigned page = 0; picture[page]; page++)
		if (picture[page] == '#')
			g_array_append_vals(entries, &(struct sampler_entry){AT(page), .size = 100},
					    1);
	resolver_list_blocks(fixture->resolver, request.space,
			     &(struct sampler_state){.sampling = SAMPLING_ON, .mean = MEAN},
			     entries);
}

/* Ends the recording. `expected` is the sampling, and each block's page and stack. */
static void assert_heap(struct fixture *fixture, const char *expected)
{
	g_autoptr(GString) text = g_string_new(NULL);
	struct ledger *ledger = ledger_create();
	const struct sampled_heap *heap;
	struct block block = {0};

	resolver_finish(fixture->resolver, fixture->time);
	for (guint i = 0; i < fixture->changes->len; i++)
		ledger_apply(ledger, &g_array_index(fixture->changes, struct change, i));
	heap = ledger_space(ledger, 1)->heap;
	g_string_printf(text, "%s", !heap ? "none" : heap_is_sampled(heap) ? "on" : "off");
	while (heap && heap_next_block(heap, block.address + block.usable, &block))
		g_string_append_printf(text, " %d:%u", (int)((block.address - BASE) / PAGE_BYTES),
				       block.stack);
	ledger_destroy(ledger);
	assert_string_equal(text->str, expected);
}

static struct fixture *sampled_fixture(void)
{
	struct fixture *fixture = fixture_create(16);

	resolver_note_sampler(fixture->resolver, fixture->space, STATE, false);
	report(fixture, SAMPLER_STATE, 0, SAMPLING_ON, MEAN);
	report(fixture, SAMPLER_BLOCK, 11, AT(0), 100);
	report(fixture, SAMPLER_BLOCK, 12, AT(1), 100);
	assert_int_equal(resolver_listings_wanted(fixture->resolver), 0);
	return fixture;
}

TEST(after_a_loss_the_blocks_do_not_count)
{
	g_autoptr(Fixture) fixture = sampled_fixture();

	lose_samples(fixture);
	assert_heap(fixture, "off 0:11 1:12");
}

TEST(the_table_frees_what_was_freed_unheard_and_adds_what_came)
{
	g_autoptr(Fixture) fixture = sampled_fixture();

	lose_samples(fixture);
	list(fixture, ".##");
	assert_heap(fixture, "on 1:12 2:4");
}

TEST(blocks_from_before_an_attach_are_shown_as_such)
{
	g_autoptr(Fixture) fixture = fixture_create(16);

	resolver_note_sampler(fixture->resolver, fixture->space, STATE, true);
	report(fixture, SAMPLER_BLOCK, 11, AT(0), 100);
	list(fixture, "####");
	/* Both were made while the table was read. */
	report(fixture, SAMPLER_BLOCK, 12, AT(2), 100);
	report(fixture, SAMPLER_FREE, 0, AT(3), 0);
	assert_heap(fixture, "on 0:11 1:1 2:12");
}

TEST(reports_that_no_sampler_would_make_are_passed_over)
{
	g_autoptr(Fixture) fixture = fixture_create(16);

	report(fixture, SAMPLER_STATE, 0, SAMPLING_ON, 0);
	report(fixture, SAMPLER_STATE, 0, SAMPLING_ON, UINT64_MAX);
	report(fixture, SAMPLER_STATE, 0, SAMPLING_COUNT, MEAN);
	report(fixture, SAMPLER_BLOCK, 11, UINT64_MAX, 100);
	report(fixture, SAMPLER_BLOCK, 11, AT(0), UINT64_MAX);
	report(fixture, SAMPLER_ARENA, 0, AT(0), HOOK_COUNT);
	report(fixture, SAMPLER_ARENA, 0, UINT64_MAX, HOOK_ON);
	report(fixture, SAMPLER_ARENA + 1, 11, AT(0), 100);
	assert_heap(fixture, "none");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(after_a_loss_the_blocks_do_not_count),
		cmocka_unit_test(the_table_frees_what_was_freed_unheard_and_adds_what_came),
		cmocka_unit_test(blocks_from_before_an_attach_are_shown_as_such),
		cmocka_unit_test(reports_that_no_sampler_would_make_are_passed_over),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
