#include "live.h"

#include <err.h>
#include <grp.h>
#include <mntent.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/swap.h>

void become_nobody(void *unused)
{
	(void)unused;
	if (setgroups(0, NULL) != 0 || setgid(NOBODY) != 0 || setuid(NOBODY) != 0)
		err(EXIT_FAILURE, "cannot become nobody");
}

void hide_btf(void *unused)
{
	(void)unused;
	if (unshare(CLONE_NEWNS) != 0 || mount("tmpfs", "/sys/kernel/btf", "tmpfs", 0, NULL) != 0)
		err(EXIT_FAILURE, "cannot hide the kernel's BTF");
}

const char *copy_program(const char *path, const char *name)
{
	output_of("cp %s %s", path, name);
	assert_return_code(chmod(name, 0755), errno);
	return keep(g_canonicalize_filename(name, NULL), g_free);
}

static void unmount(void *directory)
{
	umount2(directory, MNT_DETACH);
}

void mount_on(const char *directory, const char *type, const char *options)
{
	assert_return_code(mkdir(directory, 0755), errno);
	assert_return_code(mount(type, directory, type, 0, options), errno);
	keep((void *)text("%s", directory), unmount);
}

static struct cgroup own_cgroup(void)
{
	const char *membership = strstr(read_file("/proc/self/cgroup"), "0::"), *path;
	FILE *mounts = keep(setmntent("/proc/self/mounts", "re"),
			    (GDestroyNotify)(void (*)(void))endmntent);
	const struct mntent *entry;

	assert_non_null(membership);
	path = text("%.*s", (int)strcspn(membership + 3, "\n"), membership + 3);
	if (strcmp(path, "/") == 0)
		path = "";
	while ((entry = getmntent(mounts)))
		if (strcmp(entry->mnt_type, "cgroup2") == 0)
			return (struct cgroup){text("%s%s", entry->mnt_dir, path), path};
	live_fail("no cgroup2 file system is mounted");
}

static void cgroup_remove(void *directory)
{
	/* Its processes have been killed, but may not have left yet. */
	for (int tries = 0; tries < 500 && rmdir(directory) != 0 && errno == EBUSY; tries++)
		g_usleep(10 * G_TIME_SPAN_MILLISECOND);
}

const struct cgroup *cgroup_create(const struct cgroup *parent, const char *name)
{
	struct cgroup above = parent ? *parent : own_cgroup();
	struct cgroup *cgroup = keep(g_new(struct cgroup, 1), g_free);
	const char *unique = parent ? name : text("rssblame-test-%08x-%s", g_random_int(), name);

	*cgroup = (struct cgroup){text("%s/%s", above.directory, unique),
				  text("%s/%s", above.path, unique)};
	assert_return_code(mkdir(cgroup->directory, 0755), errno);
	keep((void *)cgroup->directory, cgroup_remove);
	return cgroup;
}

void cgroup_enter(void *cgroup)
{
	FILE *members = fopen(text("%s/cgroup.procs", ((struct cgroup *)cgroup)->directory), "we");

	if (!members || fputs("0", members) < 0 || fclose(members) != 0)
		err(EXIT_FAILURE, "cannot enter the cgroup");
}

struct setting {
	const char *path, *value;
};

static void restore_setting(void *data)
{
	struct setting *setting = data;

	write_file(setting->path, setting->value);
	g_free(setting);
}

void change_setting(const char *path, const char *value)
{
	const char *old = read_file(path), *chosen = strchr(old, '[');
	struct setting setting = {
		path, chosen ? text("%.*s", (int)strcspn(chosen + 1, "]"), chosen + 1) : old};

	assert_true(in_guest());
	write_file(path, value);
	keep(g_memdup2(&setting, sizeof(setting)), restore_setting);
}

static void swap_off(void *path)
{
	swapoff(path);
}

void swap_on(void)
{
	assert_true(in_guest());
	output_of("sh -ec 'fallocate -l 128M swap; chmod 600 swap; mkswap swap; swapon swap'");
	keep("swap", swap_off);
}
