/* A PID is looked up only in the /proc of our own PID namespace. */
#include <sched.h>
#include <sys/wait.h>

#include "symbols/files/bytes.h"
#include "symbols/files/proc.h"
#include "unit.h"

TEST(memory_is_read_through_our_own_proc)
{
	uint64_t word = 0x1234, copy = 0;
	int memory = proc_open_memory(getpid());

	assert_true(read_at(memory, &copy, sizeof(copy), (uintptr_t)&word));
	assert_int_equal(copy, word);
	close(memory);
}

static int status_of(pid_t child)
{
	int status = -1;

	waitpid(child, &status, 0);
	return status;
}

TEST(the_proc_of_another_namespace_is_not_used)
{
	pid_t outside = getpid(), child = fork();

	if (!child) {
		if (unshare(CLONE_NEWPID | (geteuid() ? CLONE_NEWUSER : 0)))
			_exit(2);
		child = fork();
		_exit(child ? !!status_of(child)
			    : proc_path(outside, "root") || proc_open_memory(outside) >= 0);
	}
	assert_int_equal(status_of(child), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(memory_is_read_through_our_own_proc),
		cmocka_unit_test(the_proc_of_another_namespace_is_not_used),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
