#include "query/replay/space_notes.h"

#include "containers/id_table.h"

struct space_notes {
	const struct note_type *type;
	GHashTable *by_space;
};

struct space_notes *space_notes_create(const struct note_type *type)
{
	struct space_notes *notes = g_new(struct space_notes, 1);

	notes->type = type;
	notes->by_space = id_table_create(type->destroy);
	return notes;
}

void space_notes_destroy(struct space_notes *notes)
{
	if (!notes)
		return;
	g_hash_table_unref(notes->by_space);
	g_free(notes);
}

static void *start_note(struct space_notes *notes, uint32_t space, const void *parent)
{
	void *note = notes->type->create(parent);

	g_hash_table_insert(notes->by_space, id_key(space), note);
	return note;
}

void space_notes_follow(struct space_notes *notes, const struct change *change)
{
	if (change->type == CHANGE_SPACE_START) {
		const void *parent = space_notes_find(notes, change->birth.parent);

		if (parent)
			start_note(notes, change->space, parent);
	} else if (change->type == CHANGE_SPACE_END) {
		g_hash_table_remove(notes->by_space, id_key(change->space));
	}
}

void *space_notes_find(const struct space_notes *notes, uint32_t space)
{
	return id_table_get(notes->by_space, space);
}

void *space_notes_get(struct space_notes *notes, uint32_t space)
{
	void *note = space_notes_find(notes, space);

	return note ? note : start_note(notes, space, NULL);
}
