#include "ledger/owner_tags.h"

#include "containers/id_table.h"

#define TAG_KIND_MASK 3U
#define TAG_FLAGS_SHIFT 2
#define TAG_INDEXED (1U << 7)
#define TAG_STACK_SHIFT (32 - STACK_BITS)
#define TID_BITS 22 /* the kernel's PID_MAX_LIMIT */

G_STATIC_ASSERT(OWNER_FLAGS << TAG_FLAGS_SHIFT < TAG_INDEXED);
G_STATIC_ASSERT(STACK_BITS + EPOCH_BITS + TID_BITS == 64);

/* An entry is a stack, an epoch and a tid, from the low bits up. */
struct owner_table {
	struct owner_table *parent; /* has the entries below `first` */
	uint32_t first, references;
	GArray *entries; /* NULL until there is one */
	GHashTable *indexes;
};

static uint32_t next_index(const struct owner_table *table)
{
	return table->first + (table->entries ? table->entries->len : 0);
}

struct owner_table *owner_table_create(struct owner_table *parent)
{
	struct owner_table table = {.first = parent ? next_index(parent) : 0, .references = 1};

	if (table.first) {
		table.parent = parent->entries ? parent : parent->parent;
		table.parent->references++;
	}
	return g_memdup2(&table, sizeof(table));
}

void owner_table_release(struct owner_table *table)
{
	while (table && !--table->references) {
		g_autofree struct owner_table *unused = table;

		g_clear_pointer(&unused->entries, g_array_unref);
		g_clear_pointer(&unused->indexes, g_hash_table_unref);
		table = unused->parent;
	}
}

uint32_t tag_with_flags(uint32_t tag, uint32_t flags)
{
	return tag | flags << TAG_FLAGS_SHIFT;
}

uint32_t owner_tag(struct owner_table *table, const struct owner *owner)
{
	uint32_t tag = tag_with_flags(owner->kind + 1, owner->flags);
	uint64_t entry =
		((uint64_t)owner->tid << EPOCH_BITS | owner->epoch) << STACK_BITS | owner->stack;
	void *index;

	if (entry == owner->stack)
		return tag | owner->stack << TAG_STACK_SHIFT;
	if (!table->entries) {
		table->entries = g_array_new(FALSE, FALSE, sizeof(entry));
		table->indexes = id_table_create(NULL);
	}
	if (!g_hash_table_lookup_extended(table->indexes, id_key(entry), NULL, &index)) {
		if (next_index(table) >> STACK_BITS)
			return 0;
		index = id_key(next_index(table));
		g_hash_table_insert(table->indexes, id_key(entry), index);
		g_array_append_val(table->entries, entry);
	}
	return tag | TAG_INDEXED | GPOINTER_TO_UINT(index) << TAG_STACK_SHIFT;
}

struct owner tag_owner(const struct owner_table *table, uint32_t tag)
{
	uint64_t entry = tag >> TAG_STACK_SHIFT;
	bool is_inherited = tag & TAG_INDEXED && entry < table->first;

	if (tag & TAG_INDEXED) {
		while (entry < table->first)
			table = table->parent;
		entry = g_array_index(table->entries, uint64_t, entry - table->first);
	}
	return (struct owner){
		.stack = entry % (1U << STACK_BITS),
		.tid = entry >> STACK_BITS >> EPOCH_BITS,
		.kind = (tag & TAG_KIND_MASK) - 1,
		.flags = tag >> TAG_FLAGS_SHIFT & OWNER_FLAGS,
		.epoch = (entry >> STACK_BITS) % (1U << EPOCH_BITS),
		.is_inherited = is_inherited,
	};
}
