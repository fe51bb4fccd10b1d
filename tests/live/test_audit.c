/* Changes with no address in any event: the total follows at once, the owners within a second. */
#include "harness/live.h"

int main(int argc, char **argv)
{
	return run_scenarios(argc, argv, (const char *const[]){"unseen", NULL}, assert_audited);
}
