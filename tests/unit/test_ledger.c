/* The ledger against a naive page-by-page model, under seeded random changes. */
#include "unit.h"

#include <string.h>

#include "ledger/page_map.h"
#include "ledger/region_map.h"

#define PAGES 9000 /* more than two nodes of the second level */
#define CLONES 4
#define TERABYTE (UINT64_C(1) << 40)

/* The model's pages straddle boundaries of every level, up to the top of the address space. */
static const uint64_t bases[] = {0, (UINT64_C(1) << 42) - 4500 * PAGE_BYTES,
				 -(PAGES + 1) * PAGE_BYTES};

struct page_span {
	unsigned first, count;
};

static struct page_span random_range(GRand *random)
{
	static const int longest[] = {1, 1, 4, 70, 300, PAGES};
	int count = g_rand_int_range(random, 1, longest[g_rand_int_range(random, 0, 6)] + 1);

	return (struct page_span){g_rand_int_range(random, 0, PAGES - count + 1), count};
}

static uint32_t tag_at(const struct page_map *map, uint64_t address)
{
	struct page_run run;

	return page_map_next(map, address, address + PAGE_BYTES, &run) ? run.tag : 0;
}

static void check_pages(const struct page_map *map, const uint32_t *model, uint64_t base,
			struct page_span range)
{
	uint64_t end = base + (range.first + range.count) * PAGE_BYTES;
	struct page_run run = {.end = base + range.first * PAGE_BYTES};
	uint32_t seen[PAGES] = {0};

	for (uint64_t from = run.end; page_map_next(map, from, end, &run); from = run.end) {
		assert_true(from <= run.start && run.start < run.end && run.end <= end && run.tag);
		for (uint64_t address = run.start; address < run.end; address += PAGE_BYTES)
			seen[(address - base) / PAGE_BYTES] = run.tag;
	}
	for (unsigned i = range.first; i < range.first + range.count; i++)
		if (seen[i] != model[i] || tag_at(map, base + i * PAGE_BYTES) != model[i])
			fail_msg("page %u should have tag %u", i, model[i]);
}

static void change_pages(GRand *random, struct page_map *map, uint32_t *model, uint64_t base)
{
	static const uint32_t tags[] = {0, 0, 1, 1, 1, 2, UINT32_MAX};
	struct page_span range = random_range(random);
	unsigned to = g_rand_int_range(random, 0, PAGES - range.count + 1);
	uint64_t start = base + range.first * PAGE_BYTES, end = start + range.count * PAGE_BYTES;
	uint32_t tag = tags[g_rand_int_range(random, 0, G_N_ELEMENTS(tags))];
	int choice = g_rand_int_range(random, 0, 8);

	if (!choice && (to >= range.first + range.count || to + range.count <= range.first)) {
		page_map_move(map, start, end, base + to * PAGE_BYTES);
		memcpy(model + to, model + range.first, range.count * sizeof(*model));
		tag = 0;
	} else if (choice < 4) {
		for (uint64_t address = start; address < end; address += PAGE_BYTES)
			page_map_set(map, address, address + PAGE_BYTES, tag);
	} else {
		page_map_set(map, start, end, tag);
	}
	for (unsigned i = 0; i < range.count; i++)
		model[range.first + i] = tag;
}

TEST(pages_follow_the_model)
{
	for (unsigned seed = 0; seed < 6; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		g_autofree uint32_t(*models)[PAGES] = g_malloc0(CLONES * sizeof(*models));
		uint64_t base = bases[seed % G_N_ELEMENTS(bases)];
		struct page_map *maps[CLONES], *empty = page_map_create();

		for (unsigned i = 0; i < CLONES; i++)
			maps[i] = page_map_clone(empty);
		for (unsigned step = 0; step < 2000; step++) {
			int i = g_rand_int_range(random, 0, CLONES), next = (i + 1) % CLONES;

			change_pages(random, maps[i], models[i], base);
			if (step % 37 == 0) {
				page_map_destroy(maps[next]);
				maps[next] = page_map_clone(maps[i]);
				memcpy(models[next], models[i], sizeof(*models));
			}
			check_pages(maps[next], models[next], base, random_range(random));
		}
		for (unsigned i = 0; i < CLONES; i++) {
			check_pages(maps[i], models[i], base, (struct page_span){0, PAGES});
			page_map_destroy(maps[i]);
		}
		assert_int_equal(page_map_bytes(empty), 0);
		page_map_destroy(empty);
	}
}

TEST(a_clone_is_safe_from_the_cached_leaf)
{
	struct page_map *parent = page_map_create(), *child;

	page_map_set(parent, 0, PAGE_BYTES, 1);
	child = page_map_clone(parent);
	page_map_set(parent, 0, PAGE_BYTES, 2);
	assert_int_equal(tag_at(child, 0), 1);
	page_map_destroy(child);
	page_map_destroy(parent);
}

TEST(huge_ranges_take_little_memory)
{
	struct page_map *map = page_map_create();
	struct page_run run;

	page_map_set(map, PAGE_BYTES, 100 * TERABYTE, 7);
	assert_in_range(page_map_bytes(map), 1, 8192);
	page_map_set(map, 0, 100 * TERABYTE - PAGE_BYTES, 0);
	assert_true(page_map_next(map, 0, -PAGE_BYTES, &run));
	assert_int_equal(run.start, 100 * TERABYTE - PAGE_BYTES);
	assert_int_equal(run.end, 100 * TERABYTE);
	page_map_destroy(map);
}

TEST(a_mixed_gibibyte_takes_about_a_mebibyte)
{
	struct page_map *map = page_map_create();

	for (uint64_t page = 0; page < (1U << 30) / PAGE_BYTES; page++)
		page_map_set(map, TERABYTE + page * PAGE_BYTES, TERABYTE + (page + 1) * PAGE_BYTES,
			     1 + page % 3);
	assert_in_range(page_map_bytes(map), 1 << 20, 1200 << 10);
	page_map_destroy(map);
}

/* The model holds a region for each page, with `end` 0 where nothing is mapped. */
static void change_regions(GRand *random, struct region_map *map, struct region *model)
{
	struct page_span range = random_range(random);
	struct region region = {
		.start = range.first * PAGE_BYTES,
		.end = (range.first + range.count) * PAGE_BYTES,
		.flags = g_rand_int_range(random, 0, 2),
		.label = g_rand_int_range(random, 0, 2),
		.file = g_rand_int_range(random, 0, 2),
		.stack = g_rand_int_range(random, 0, 2),
	};
	int choice = g_rand_int_range(random, 0, 4);

	region.offset = region.file ? region.start + g_rand_boolean(random) * PAGE_BYTES : 0;
	if (choice == 0)
		region_map_remove(map, region.start, region.end);
	else if (choice == 1)
		region_map_alter(map, region.start, region.end, region.flags, region.label);
	else
		region_map_put(map, &region);
	for (struct region *page = model + range.first; range.count--; page++) {
		if (choice != 1)
			*page = choice ? region : (struct region){0};
		page->flags = region.flags;
		page->label = region.label;
	}
}

static void check_regions(const struct region_map *map, const struct region *model)
{
	uint64_t bytes = 0;

	for (uint64_t address = 0; address < PAGES * PAGE_BYTES; address += PAGE_BYTES, model++) {
		const struct region *found = region_map_find(map, address);

		assert_int_equal(found != NULL, model->end != 0);
		if (!found)
			continue;
		bytes += PAGE_BYTES;
		assert_true(found->flags == model->flags && found->label == model->label &&
			    found->file == model->file && found->stack == model->stack);
		assert_int_equal(found->offset - (found->file ? found->start : 0),
				 model->offset - (model->file ? model->start : 0));
	}
	assert_int_equal(region_map_bytes(map), bytes);
}

TEST(regions_follow_the_model)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_autofree struct region *model = g_new0(struct region, PAGES);
	struct region_map *map = region_map_create();

	for (unsigned step = 1; step <= 4000; step++) {
		struct region_map *old = map;

		change_regions(random, map, model);
		if (step % 20)
			continue;
		map = region_map_clone(old);
		region_map_destroy(old);
		check_regions(map, model);
	}
	region_map_destroy(map);
}

static unsigned count_regions(const struct region_map *map)
{
	unsigned count = 0;

	for (const struct region *at = region_map_next(map, 0); at;
	     at = region_map_next(map, at->end))
		count++;
	return count;
}

TEST(a_clone_keeps_its_regions)
{
	struct region_map *parent = region_map_create(), *child;

	region_map_put(parent, &(struct region){.end = 4 * PAGE_BYTES});
	child = region_map_clone(parent);
	assert_non_null(region_map_find(child, PAGE_BYTES));
	region_map_remove(parent, PAGE_BYTES, 2 * PAGE_BYTES);
	assert_null(region_map_find(parent, PAGE_BYTES));
	region_map_destroy(parent);
	assert_int_equal(region_map_find(child, PAGE_BYTES)->end, 4 * PAGE_BYTES);
	assert_int_equal(region_map_bytes(child), 4 * PAGE_BYTES);
	region_map_destroy(child);
}

TEST(one_mappers_neighbours_join)
{
	struct region_map *map = region_map_create();

	for (uint64_t i = 1; i <= 100; i++)
		region_map_put(map, &(struct region){.start = i * PAGE_BYTES,
						     .end = (i + 1) * PAGE_BYTES,
						     .time = i,
						     .stack = i <= 60 ? 8 : 9});
	region_map_alter(map, 5 * PAGE_BYTES, 9 * PAGE_BYTES, REGION_READ, 0);
	assert_int_equal(count_regions(map), 4);
	region_map_alter(map, 5 * PAGE_BYTES, 9 * PAGE_BYTES, 0, 0);
	assert_int_equal(count_regions(map), 2);
	assert_int_equal(region_map_next(map, 0)->end, 61 * PAGE_BYTES);
	assert_int_equal(region_map_next(map, 61 * PAGE_BYTES)->time, 61);
	region_map_destroy(map);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(pages_follow_the_model),
		cmocka_unit_test(a_clone_is_safe_from_the_cached_leaf),
		cmocka_unit_test(huge_ranges_take_little_memory),
		cmocka_unit_test(a_mixed_gibibyte_takes_about_a_mebibyte),
		cmocka_unit_test(regions_follow_the_model),
		cmocka_unit_test(a_clone_keeps_its_regions),
		cmocka_unit_test(one_mappers_neighbours_join),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
