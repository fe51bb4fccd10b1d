/* The saves of a folder, and their share of its size. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "trace/segments/folder_state.h"

/* Saves push out one another beyond the first part of the size, and only a sole one takes more
 * than the second. */
#define SAVE_SHARE 4
#define MOST_SAVE_SHARE 2

static int open_saved(const struct segment_folder *folder)
{
	return openat(folder->options.fd, SAVED_FOLDER,
		      O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* With room for one more name. */
static uint64_t directory_bytes(int fd)
{
	struct stat status = {0};

	fstat(fd, &status);
	return in_blocks(status.st_size) + BLOCK_BYTES;
}

void folder_count_saves(struct segment_folder *folder)
{
	int saved = open_saved(folder);
	g_autoptr(GArray) saves = list_saves(saved);

	folder->save_count = saves->len;
	folder->other_bytes =
		listed_bytes(saves) + directory_bytes(saved) + directory_bytes(folder->options.fd);
	close(saved);
}

bool folder_remove_save(struct segment_folder *folder, const char *subject)
{
	int saved = open_saved(folder);
	g_autoptr(GArray) saves = list_saves(saved);
	guint index = next_save_to_go(saves, subject, g_get_real_time() / G_USEC_PER_SEC);
	bool removed = false;

	for (int i = 0; index != NO_FILE && i < 2; i++) {
		g_autofree char *name =
			g_strconcat(listed_at(saves, index)->name, i ? ".rssb" : ".html", NULL);

		removed |= !unlinkat(saved, name, 0);
	}
	close(saved);
	folder_count_saves(folder);
	return removed;
}

char *folder_save_path(const struct segment_folder *folder, const struct save *save)
{
	g_autofree char *name = save_name(save->time, save->cause, save->comm, save->pid);

	return g_build_filename(folder->options.path, SAVED_FOLDER, name, NULL);
}

static bool make_room_for_save(struct segment_folder *folder, const char *name, uint64_t bytes)
{
	const char *start = strchr(name, '-') + 1;
	g_autofree char *subject = g_strndup(start, strrchr(name, '-') - start);
	uint64_t size = folder->options.size, most;

	folder_count_saves(folder);
	most = folder->save_count ? size / MOST_SAVE_SHARE : size - size / SAVE_SHARE;
	if (bytes > most)
		return false;
	while (folder->other_bytes + bytes > size / SAVE_SHARE &&
	       folder_remove_save(folder, subject))
		continue;
	return folder->other_bytes + bytes <= most && folder_make_room(folder, bytes);
}

static int write_saved(struct segment_folder *folder, const char *name, const char *ending,
		       GMappedFile *file)
{
	g_autofree char *whole = g_strconcat(name, ending, NULL);
	g_autoptr(GBytes) bytes = g_mapped_file_get_bytes(file);
	bool is_new = !mkdirat(folder->options.fd, SAVED_FOLDER, 0700);
	int saved = open_saved(folder), fd, failure;

	if (saved < 0)
		return errno;
	G_GNUC_UNUSED int owned =
		is_new && !fchown(saved, folder->options.owner, folder->options.group);
	fd = folder_write_new(folder, saved, whole, bytes);
	failure = fd < 0 ? errno : 0;
	close(fd);
	close(saved);
	return failure;
}

int folder_save(struct segment_folder *folder, const struct save *save)
{
	g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&folder->lock);
	g_autofree char *name = save_name(save->time, save->cause, save->comm, save->pid);
	g_autoptr(GMappedFile) trace = g_mapped_file_new_from_fd(save->trace, FALSE, NULL);
	g_autoptr(GMappedFile) page = g_mapped_file_new_from_fd(save->page, FALSE, NULL);
	int failure;

	if (!trace || !page)
		return ENOMEM;
	if (!make_room_for_save(folder, name,
				in_blocks(g_mapped_file_get_length(trace)) +
					in_blocks(g_mapped_file_get_length(page))))
		return EDQUOT;
	failure = write_saved(folder, name, ".rssb", trace);
	if (!failure && g_mapped_file_get_length(page))
		failure = write_saved(folder, name, ".html", page);
	folder_count_saves(folder);
	return failure;
}
