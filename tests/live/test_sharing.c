/* `--metric proportional` against the kernel's Pss. An area has 1024 pages, or two huge ones. */
#include "harness/family.h"
#include "harness/live.h"

#include <sys/mman.h>

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

/* Four processes, with every kind of shared memory. Member 3 is a child of member 1. */
static void raise_family(struct family *family)
{
	mount_on("tmp", "tmpfs", "");
	order(family, 0, "private a; write a 0 900; read a 900 124; huge b; write b 0 1024");
	order(family, 0, "private c; write c 0 1024; huge d; write d 0 1024");
	order(family, 0, "private_file e 0 0 tmp/copied; write e 0 100; read e 200 100");
	order(family, 0,
	      "shared f; write f 0 500; memfd g; write g 0 500; segment h; write h 0 500");
	order(family, 0, "file i 0 0 tmp/first; write i 0 500");
	assert_int_equal(link("tmp/first", "tmp/second"), 0);
	family_fork(family, 0);
	order(family, 1,
	      "write a 0 100; write a 890 20; write b 10 3; read f 0 300; write g 400 200");
	family_fork(family, 0);
	family_fork(family, 1);
	order(family, 0, "write a 50 100; advise a 300 20 %d; write b 600 1", MADV_DONTNEED);
	order(family, 1, "attach j; read j 100 100; read h 150 100; file k 0 0 tmp/second");
	order(family, 1, "read k 0 200; move g 0 0 5; move c 0 0 7; write e 50 200");
	assert_int_equal(unlink("tmp/first"), 0);
	order(family, 2, "segment j; write j 0 300; read i 100 300; move d 0 0 0");
	order(family, 3, "remap f 0 64 128; read f 0 200; move d 0 0 1; write a 20 10");
}

static void grow_apart(struct family *family)
{
	int fourth = family_fork(family, 3);

	order(family, fourth, "write a 0 10; write a 200 50; write b 700 2; read g 0 100");
	order(family, 2, "write a 220 50; write c 0 10; advise f 16 16 %d", MADV_REMOVE);
	family_kill(family, 1);
	order(family, 0, "advise a 400 10 %d; advise a 410 10 %d", MADV_DONTFORK, MADV_WIPEONFORK);
	order(family, family_fork(family, 0), "write a 415 10; vfork a 430 10");
}

/* None of these takes a page fault. */
static void force_copies(struct family *family)
{
	order(family, 2, "advise a 500 30 %d; lock a 540 7; direct a 550 20", MADV_POPULATE_WRITE);
	order(family, 2, "pin a 580 11; direct d 10 5; advise e 0 9 %d", MADV_POPULATE_WRITE);
	order(family, 2, "poke a 600 13 %d; poke_file a 620 3 %d", family->pids[0],
	      family->pids[3]);
	order(family, 3, "write b 20 1; advise b 0 512 %d", MADV_COLLAPSE);
}

static void assert_copiers(const struct recording *recording, const char *mark)
{
	const char *copied = folded(recording, "--metric copied --to @%s", mark);

	assert_bytes("O_DIRECT", folded_through(copied, "read_directly"), 25 * PAGE);
	assert_bytes("pinning", folded_through(copied, "do_pin"), 11 * PAGE);
	assert_bytes("mlock", folded_through(copied, "do_lock"), 7 * PAGE);
	assert_bytes("other processes", folded_through(copied, "[kernel];sharers"), 16 * PAGE);
}

TEST(attach_to_processes_that_share)
{
	struct family *family = family_create();
	struct child *first = start("%s", FAMILY_COMMAND);
	struct recording *recording;

	raise_family(family);
	recording = record("-p %d", child_pid(first));
	assert_pss(recording, family, "attached");
	grow_apart(family);
	force_copies(family);
	await_pss(recording, family, "apart");
	/* A fork copies pinned pages at once, and the audit has yet to find some of them. */
	order(family, 2, "private l; pin l 0 100; direct l 200 50");
	family_fork(family, 2);
	await_pss(recording, family, "pinned");
	recording_interrupt(recording);
	assert_whole(recording);
	assert_null(strstr(rssblame("report %s --at start", recording->trace), "they had"));
	assert_copiers(recording, "apart_0");
}

/* Two overlays show one file under two devices, and /dev/zero has one name for all its objects. */
static void map_look_alikes(struct family *family)
{
	order(family, 0,
	      "file m 0 0 tmp/lower; write m 0 100; file n 0 0 /dev/zero; write n 0 100");
	order(family, 2, "file n 0 0 /dev/zero; write n 0 100");
	mount_on("empty", "tmpfs", "");
	for (int member = 2; member <= 3 && !in_guest(); member++) {
		mount_on(text("overlay%d", member), "overlay", "lowerdir=tmp:empty");
		order(family, member, "view m 0 0 overlay%d/lower; read m 0 100", member);
	}
}

TEST(launched_processes_that_share)
{
	struct family *family = family_create();
	struct recording *recording = record("-- %s", FAMILY_COMMAND);

	raise_family(family);
	map_look_alikes(family);
	assert_pss(recording, family, "raised");
	grow_apart(family);
	await_pss(recording, family, "apart");
	force_copies(family);
	assert_pss(recording, family, "forced");
	/* The thread makes copies before the fork has returned. */
	order(family, 0, "busy c 0 1024");
	for (int i = 0; i < 6; i++)
		family_fork(family, 0);
	order(family, 0, "rest");
	await_pss(recording, family, "raced");
}

TEST(what_cannot_be_known_of_sharers_is_said)
{
	struct family *family = family_create();
	struct recording *recording;
	const char *before, *after;

	start("%s", FAMILY_COMMAND);
	order(family, 0, "private a; write a 0 1024; huge b; write b 0 512");
	family_fork(family, 0);
	order(family, 1, "write a 0 256");
	family_fork(family, 1);
	recording = record("-p %d", family->pids[1]);
	order(family, 2, "advise a 0 1024 %d", MADV_MERGEABLE);
	recording_interrupt(recording);
	before = rssblame("report %s --metric proportional --at start", recording->trace);
	after = rssblame("report %s --metric proportional --at end", recording->trace);
	assert_contains(before, "they had 5.");
	assert_null(strstr(before, "KSM"));
	assert_contains(after, "KSM");
}

/* Neither their parent nor their other siblings are traced. */
TEST(sharers_join_late_by_their_name)
{
	struct family *family = family_create();
	struct recording *recording;

	start("%s", FAMILY_COMMAND);
	raise_family(family);
	order(family, 1, "name a 0 0 late_sharer");
	recording = record("--comm late_sharer");
	family_fork(family, 1);
	order(family, 3, "name a 0 0 late_sharer");
	order(family, 2, "name a 0 0 late_sharer");
	order(family, 0, "name a 0 0 late_sharer");
	await_pss(recording, family, "joined");
	grow_apart(family);
	await_pss(recording, family, "apart");
}

static void move_into(const struct cgroup *cgroup, pid_t pid)
{
	write_file(text("%s/cgroup.procs", cgroup->directory), text("%d", pid));
}

TEST(sharers_join_late_by_their_cgroup)
{
	const struct cgroup *cgroup = cgroup_create(NULL, "sharers");
	struct family *family = family_create();
	struct recording *recording;

	start("%s", FAMILY_COMMAND);
	raise_family(family);
	move_into(cgroup, family->pids[3]);
	move_into(cgroup, family->pids[2]);
	recording = record("--cgroup %s", cgroup->path);
	move_into(cgroup, family->pids[0]);
	move_into(cgroup, family->pids[1]);
	await_pss(recording, family, "joined");
}

TEST(sharers_are_found_again_after_a_loss)
{
	struct family *family = family_create();
	struct recording *recording = record("--buffer 64K -- %s", FAMILY_COMMAND);

	raise_family(family);
	freeze(child_pid(recording->recorder));
	for (int i = 0; i < 4; i++)
		order(family, i, "flood");
	grow_apart(family);
	force_copies(family);
	thaw(child_pid(recording->recorder));
	await_pss(recording, family, "recovered");
	assert_true(info_figure(recording, "lost_events") > 0);
}

static int pick_member(const struct family *family, GRand *random)
{
	int member;

	while (!family->pids[member = g_rand_int_range(random, 0, family->size)])
		;
	return member;
}

/* Area a has small pages, b huge ones, c is a file's copy, and d and e are shared. */
static void act_at_random(struct family *family, GRand *random)
{
	int member = pick_member(family, random), other = pick_member(family, random);
	int first = g_rand_int_range(random, 0, 1000), choice = g_rand_int_range(random, 0, 100);
	int count = g_rand_int_range(random, 1, MIN(150, 1024 - first));
	char area = (char)('a' + g_rand_int_range(random, 0, 5));
	const char *range = text("%c %d %d", area, first, count);

	if (choice < 6 && family->size < FAMILY_LIMIT)
		family_fork(family, member);
	else if (choice < 8 && member)
		family_kill(family, member);
	else if (choice < 45)
		order(family, member, "write %s", range);
	else if (choice < 65)
		order(family, member, "read %s", range);
	else if (choice < 75)
		order(family, member, "advise %s %d", range, MADV_DONTNEED);
	else if (choice < 82)
		order(family, member, "advise %s %d", range, MADV_POPULATE_WRITE);
	else if (choice < 87)
		order(family, member, "direct %s", range);
	else if (choice < 92)
		order(family, member, "poke c %d %d %d", first, count, family->pids[other]);
	else if (choice < 95)
		order(family, member, "write b 0 1; advise b 0 512 %d", MADV_COLLAPSE);
	else if (area != 'b' && area != 'c')
		order(family, member, "move %c 0 0 %d", area, first);
}

TEST(random_sharers_match_the_kernel)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(live_seed());
	struct family *family = family_create();
	struct recording *recording = NULL;

	start("%s", FAMILY_COMMAND);
	mount_on("tmp", "tmpfs", "");
	order(family, 0, "private a; huge b; private_file c 0 0 tmp/file; shared d; memfd e");
	order(family, 0, "write a 0 1024; write b 0 1024; write c 0 512");
	for (int round = 0; round < (long_run() ? 12 : 4); round++) {
		for (int step = 0; step < 80; step++)
			act_at_random(family, random);
		if (!recording)
			recording = record("-a");
		await_pss(recording, family, text("round_%d", round));
	}
}

LIVE_MAIN()
