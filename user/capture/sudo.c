#include "capture/sudo.h"

#include <glib.h>
#include <pwd.h>
#include <unistd.h>

static bool id_from_environment(const char *name, guint64 *id)
{
	const char *text = g_getenv(name);

	return text && g_ascii_string_to_unsigned(text, 10, 0, G_MAXUINT32 - 1, id, NULL);
}

bool sudo_user(struct sudo_user *user)
{
	const struct passwd *entry;
	guint64 uid, gid;

	if (geteuid() || !id_from_environment("SUDO_UID", &uid))
		return false;
	if (!id_from_environment("SUDO_GID", &gid)) {
		entry = getpwuid(uid);
		gid = entry ? entry->pw_gid : uid;
	}
	*user = (struct sudo_user){uid, gid};
	return true;
}
