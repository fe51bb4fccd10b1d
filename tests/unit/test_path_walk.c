/* The walk finds what the kernel would, and never leaves its root. */
#include <fcntl.h>

#include "scratch.h"
#include "symbols/files/descriptors.h"
#include "symbols/files/path_walk.h"

static ino_t take_regular_inode(int handle)
{
	struct stat status;
	bool is_regular = !fstat(handle, &status) && S_ISREG(status.st_mode);

	close(handle);
	return is_regular ? status.st_ino : 0;
}

static bool finds_file(int top, const char *path, int flags)
{
	struct walk_end end = path_walk(top, path, flags);
	ino_t expected = take_regular_inode(open_below(top, path, flags));

	if (take_regular_inode(end.handle) != expected)
		fail_msg("%s leads elsewhere", path);
	return expected;
}

TEST(every_short_path_leads_where_the_kernel_says)
{
	static const char *const names[] = {"",	    "..",	"folder",   "up",     "absolute",
					    "loop", "relative", "dangling", "outside"};
	static const char *const files[] = {"file", "link", "secret"};
	const size_t count = G_N_ELEMENTS(names);
	g_autofree char *root = g_build_filename(*state, "root", NULL);
	unsigned found = 0;

	g_free(scratch_shell(
		*state,
		"mkdir -p root/folder/folder; touch secret; ln -s \"$PWD\" root/outside; cd root;"
		"for place in . folder folder/folder; do (cd $place; touch file;"
		"ln -s ../../.. up; ln -s /folder absolute; ln -s loop loop;"
		"ln -s ./folder/folder/ relative; ln -s none dangling; ln -s ../file link); done"));

	int top = open(root, O_PATH);

	for (size_t i = 0; i < count * count * count * G_N_ELEMENTS(files); i++) {
		g_autofree char *path = g_strjoin("/", names[i % count], names[i / count % count],
						  names[i / count / count % count],
						  files[i / count / count / count], NULL);
		g_autofree char *whole = g_build_filename(root, path, NULL);

		found += finds_file(top, path, 0) + finds_file(top, path, O_NOFOLLOW) +
			 finds_file(-1, whole, 0);
	}
	assert_true(found > count * count);
	close(top);
}

TEST(a_link_in_proc_leads_to_a_deleted_file)
{
	int fd = open(*state, O_TMPFILE | O_RDWR, 0600);
	g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd);

	assert_true(finds_file(-1, link, 0));
	close(fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRATCH_TEST(every_short_path_leads_where_the_kernel_says),
		SCRATCH_TEST(a_link_in_proc_leads_to_a_deleted_file),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
