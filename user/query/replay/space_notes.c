#include "query/replay/space_notes.h"

#include "containers/id_table.h"

struct space_notes {
	note_creator *create;
	GHashTable *by_space;
};

static void *start_note(struct space_notes *notes, uint32_t space, const void *parent)
{
	void *note = notes->create(parent);

	g_hash_table_insert(notes->by_space, id_key(space), note);
	return note;
}

static void follow(void *notes, const struct change *change)
{
	if (change->type == CHANGE_SPACE_START) {
		const void *parent = space_notes_find(notes, change->birth.parent);

		if (parent)
			start_note(notes, change->space, parent);
	} else if (change->type == CHANGE_SPACE_END) {
		g_hash_table_remove(((struct space_notes *)notes)->by_space, id_key(change->space));
	}
}

struct space_notes *space_notes_observe(struct replay *replay, note_creator *create,
					GDestroyNotify destroy)
{
	struct space_notes *notes = replay_new(replay, struct space_notes);

	*notes = (struct space_notes){create, replay_id_table(replay, destroy)};
	replay_observe(replay, (struct observer){notes, .after = follow});
	return notes;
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
