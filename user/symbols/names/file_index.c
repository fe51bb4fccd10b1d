#include "symbols/names/file_index.h"

#include <errno.h>
#include <fts.h>
#include <string.h>
#include <unistd.h>

#include "symbols/files/elf_layout.h"
#include "symbols/files/roots.h"

struct file_index {
	GHashTable *by_id;
};

struct file_index *file_index_create(void)
{
	struct file_index index = {g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
							 (GDestroyNotify)g_array_unref)};

	return g_memdup2(&index, sizeof(index));
}

void file_index_destroy(struct file_index *index)
{
	if (index)
		g_hash_table_unref(index->by_id);
	g_free(index);
}

static void clear_file(void *file)
{
	g_free(((struct indexed_file *)file)->path);
}

static void insert(struct file_index *index, const char *build_id, const char *path, unsigned worth)
{
	GArray *files = g_hash_table_lookup(index->by_id, build_id);
	guint place = 0;

	if (!files) {
		files = g_array_new(false, false, sizeof(struct indexed_file));
		g_array_set_clear_func(files, clear_file);
		g_hash_table_insert(index->by_id, g_strdup(build_id), files);
	}
	while (place < files->len &&
	       g_array_index(files, struct indexed_file, place).worth >= worth)
		place++;
	g_array_insert_vals(files, place, &(struct indexed_file){g_strdup(path), worth}, 1);
}

bool file_index_add_file(struct file_index *index, const char *path)
{
	struct stat status;
	struct elf_layout layout;
	int fd = root_open(NULL, path, 0, &status);

	if (fd < 0)
		return false;
	elf_layout_read(&layout, fd);
	close(fd);
	if (*layout.build_id)
		insert(index, layout.build_id, path,
		       2 * layout.has_dwarf + (layout.symbols.table.size > 0));
	return *layout.build_id;
}

bool file_index_add_tree(struct file_index *index, const char *path, GError **error)
{
	int failure = access(path, R_OK) ? errno : 0;
	FTS *tree = failure ? NULL
			    : fts_open((char *[]){(char *)path, NULL},
				       FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);

	if (!tree) {
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED, "cannot read %s: %s.", path,
			    g_strerror(failure ? failure : errno));
		return false;
	}
	for (const FTSENT *entry; (entry = fts_read(tree));)
		if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
			file_index_add_file(index, entry->fts_path);
	fts_close(tree);
	return true;
}

const GArray *file_index_find(const struct file_index *index, const char *build_id)
{
	return g_hash_table_lookup(index->by_id, build_id);
}

bool is_build_id(const char *text)
{
	size_t length = strspn(text, "0123456789abcdef");

	return length >= 2 && length < BUILD_ID_TEXT_SIZE && !text[length];
}
