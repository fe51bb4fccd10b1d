#include "query/cgroups/charges.h"

const struct charge_name charge_names[CHARGE_COUNT] = {
	[CHARGE_TRACED] = {"traced_anon", "anonymous memory of traced processes"},
	[CHARGE_TRACED_SHMEM] = {"traced_shmem", "shared memory that traced processes map"},
	[CHARGE_UNTRACED] = {"untraced_anon", "anonymous memory of untraced processes"},
	[CHARGE_RECORDER] = {"recorder", "rssblame itself"},
	[CHARGE_TMPFS] = {"tmpfs", "tmpfs and shared memory"},
	[CHARGE_CACHE] = {"page_cache", "page cache"},
	[CHARGE_KERNEL] = {"kernel", "kernel memory"},
	[CHARGE_SOCKETS] = {"sockets", "socket buffers"},
	[CHARGE_HUGETLB] = {"hugetlb", "hugetlb pages"},
	[CHARGE_SWAP_CACHE] = {"swap_cache", "swap cache"},
	[CHARGE_REMAINDER] = {"remainder", "remainder"},
	[CHARGE_SWAP] = {"swap", "swap"},
};

/* Takes up to `wanted` out of what is left. */
static int64_t take(int64_t *left, int64_t wanted)
{
	int64_t taken = CLAMP(wanted, 0, MAX(*left, 0));

	*left -= taken;
	return taken;
}

struct charges charges_of(const struct cgroup_reading *reading)
{
	const int64_t *figures = reading->figures;
	struct charges charges = {0};
	int64_t *bytes = charges.bytes, left = figures[FIGURE_CURRENT];

	bytes[CHARGE_UNTRACED] = figures[FIGURE_ANON];
	bytes[CHARGE_TRACED] = take(&bytes[CHARGE_UNTRACED], reading->traced[KIND_ANON]);
	bytes[CHARGE_RECORDER] = take(&bytes[CHARGE_UNTRACED], figures[FIGURE_RECORDER]);
	bytes[CHARGE_CACHE] = figures[FIGURE_FILE];
	bytes[CHARGE_TMPFS] = take(&bytes[CHARGE_CACHE], figures[FIGURE_SHMEM]);
	bytes[CHARGE_TRACED_SHMEM] = take(&bytes[CHARGE_TMPFS],
					  MIN(reading->traced[KIND_SHMEM], figures[FIGURE_MAPPED]));
	bytes[CHARGE_KERNEL] = figures[FIGURE_KERNEL];
	bytes[CHARGE_SOCKETS] = figures[FIGURE_SOCKETS];
	bytes[CHARGE_HUGETLB] = figures[FIGURE_HUGETLB];
	for (enum charge charge = 0; charge < CHARGE_SWAP_CACHE; charge++)
		left -= bytes[charge];
	/* What of it is mapped is in FIGURE_ANON too. */
	bytes[CHARGE_SWAP_CACHE] = take(&left, figures[FIGURE_SWAP_CACHE]);
	bytes[CHARGE_REMAINDER] = left;
	bytes[CHARGE_SWAP] = figures[FIGURE_SWAP];

	charges.reclaimable[CHARGE_CACHE] = MIN(bytes[CHARGE_CACHE], figures[FIGURE_FILE_LISTS]);
	charges.reclaimable[CHARGE_KERNEL] =
		MIN(bytes[CHARGE_KERNEL], figures[FIGURE_SLAB_RECLAIMABLE]);
	charges.all_reclaimable =
		charges.reclaimable[CHARGE_CACHE] + charges.reclaimable[CHARGE_KERNEL];
	charges.elsewhere = MAX(reading->traced[KIND_ANON] - bytes[CHARGE_TRACED], 0);
	return charges;
}

enum charge charge_that_grew(const struct cgroup_reading *from, const struct cgroup_reading *to,
			     bool is_firm)
{
	struct charges before = charges_of(from), after = charges_of(to);
	int64_t traced_swap = to->traced_swap - from->traced_swap, most = INT64_MIN;
	enum charge grew = 0;

	after.bytes[CHARGE_TRACED] += traced_swap;
	after.bytes[CHARGE_SWAP] -= traced_swap;
	for (enum charge charge = 0; charge < CHARGE_COUNT; charge++) {
		int64_t gain = after.bytes[charge] - before.bytes[charge];

		if (is_firm)
			gain -= after.reclaimable[charge] - before.reclaimable[charge];
		if (gain > most) {
			most = gain;
			grew = charge;
		}
	}
	return grew;
}

int64_t reading_total(const struct cgroup_reading *reading)
{
	const int64_t *figures = reading->figures;

	return figures[FIGURE_CURRENT] + MAX(figures[FIGURE_SWAP] - figures[FIGURE_SWAP_CACHE], 0);
}
