#include "capture/requirements.h"

#include <linux/capability.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LEAST_STACK_KIB 256
#define LOCKDOWN "/sys/kernel/security/lockdown"

bool require_root(const char *purpose, GError **error)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};

	syscall(SYS_capget, &header, sets);
	if (sets[CAP_TO_INDEX(CAP_SYS_ADMIN)].effective & CAP_TO_MASK(CAP_SYS_ADMIN))
		return true;
	if (geteuid())
		return recorder_fail(error, "cannot %s: this needs root. Run it again with sudo.",
				     purpose);
	return recorder_fail(error,
			     "cannot %s: root lacks CAP_SYS_ADMIN here. In a "
			     "container, start it with --privileged.",
			     purpose);
}

bool require_privileges(GError **error)
{
	return require_root("load the tracer", error);
}

bool require_btf(GError **error)
{
	return !access(KERNEL_BTF, R_OK) ||
	       recorder_fail(error, "cannot load the tracer: there is no BTF at " KERNEL_BTF
				    ". Mount /sys, or boot a kernel with CONFIG_DEBUG_INFO_BTF=y.");
}

bool require_no_lockdown(GError **error)
{
	g_autofree char *modes = NULL;

	if (!g_file_get_contents(LOCKDOWN, &modes, NULL, NULL) ||
	    !strstr(modes, "[confidentiality]"))
		return true;
	return recorder_fail(error, "cannot load the tracer: the kernel's lockdown forbids reading "
				    "its memory. Boot with lockdown=integrity.");
}

bool require_stack(GError **error)
{
	struct rlimit stack;

	return getrlimit(RLIMIT_STACK, &stack) || stack.rlim_cur >= LEAST_STACK_KIB << 10 ||
	       recorder_fail(error, "cannot record with %lu KiB of stack. Raise `ulimit -s` to %d.",
			     stack.rlim_cur >> 10, LEAST_STACK_KIB);
}
