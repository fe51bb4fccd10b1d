/* Shared pages that the kernel's own threads swap out, collapse and merge. */
#include "harness/family.h"
#include "harness/live.h"

#include <sys/mman.h>
#include <sys/swap.h>

#define KHUGEPAGED "/sys/kernel/mm/transparent_hugepage/khugepaged/"

static bool has_huge_page(pid_t pid)
{
	return !g_regex_match_simple("AnonHugePages: +0 ", kernel_file(pid, "smaps_rollup"), 0, 0);
}

TEST(sharers_in_swap_and_under_khugepaged)
{
	const struct cgroup *cgroup = cgroup_create(NULL, "sharers");
	struct family *family = family_create();
	struct child *first = start_prepared(cgroup_enter, (void *)cgroup, "%s", FAMILY_COMMAND);
	struct recording *recording;

	swap_on();
	change_setting("/sys/kernel/mm/transparent_hugepage/enabled", "madvise");
	order(family, 0, "private a; write a 0 1024");
	family_fork(family, 0);
	order(family, 1, "write a 0 400");
	family_fork(family, 1);
	family_fork(family, 0);
	run("sh -c 'echo 64M >%s/memory.reclaim'", cgroup->directory);
	assert_true(kernel_footprint(family->pids[2]).swap >= (int64_t)MIB);
	recording = record("-p %d", child_pid(first));
	family->counts_swap = true;
	assert_pss(recording, family, "swapped");

	order(family, 2, "advise a 600 40 %d", MADV_POPULATE_WRITE);
	assert_int_equal(swapoff("swap"), 0);
	change_setting(KHUGEPAGED "scan_sleep_millisecs", "10");
	order(family, 3, "write a 0 300; advise a 0 512 %d", MADV_HUGEPAGE);
	AWAIT(has_huge_page(family->pids[3]));
	await_pss(recording, family, "collapsed");
}

LIVE_MAIN()
