#include "harness/live.h"

static void assert_diagnosis(struct child *doctor, int status, const char *word)
{
	assert_status(doctor, status);
	assert_contains(child_stdout(doctor), word);
}

TEST(doctor_checks_everything_on_a_healthy_machine)
{
	static const char *const subjects[] = {
		"BTF", "lockdown", "rss_stat", "page_fault_user", "sys_enter", "self-test"};
	struct child *doctor = start("%s doctor", rssblame_path());

	for (size_t i = 0; i < G_N_ELEMENTS(subjects); i++)
		assert_diagnosis(doctor, 0, subjects[i]);
}

TEST(doctor_asks_for_sudo)
{
	assert_diagnosis(start_prepared(become_nobody, NULL, "%s doctor",
					copy_program(rssblame_path(), "rssblame")),
			 1, "sudo");
}

TEST(doctor_names_the_option_for_btf)
{
	assert_diagnosis(start_prepared(hide_btf, NULL, "%s doctor", rssblame_path()), 1,
			 "CONFIG_DEBUG_INFO_BTF");
}

LIVE_MAIN()
