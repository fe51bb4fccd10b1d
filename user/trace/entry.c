#include "trace/entry.h"

/* What each of a record's first fields is an id of. */
static const enum catalog_type references[CATALOG_TYPE_LIMIT][6] = {
	[CATALOG_HEADER] = {0, 0, CATALOG_STRING, CATALOG_STRING, CATALOG_STRING, CATALOG_STRING},
	[CATALOG_FILE] = {CATALOG_STRING},
	[CATALOG_MODULE] = {CATALOG_STRING, CATALOG_STRING, CATALOG_STRING, CATALOG_STRING},
	[CATALOG_LOCATION] = {CATALOG_MODULE},
	[CATALOG_LINES] = {CATALOG_LOCATION, 0, CATALOG_STRING, CATALOG_STRING},
	[CATALOG_STACK] = {CATALOG_STACK, CATALOG_LOCATION, CATALOG_STRING},
	[CATALOG_CENSUS] = {[4] = CATALOG_STRING},
	[CATALOG_CENSUS_GROUP] = {CATALOG_STRING},
};

void entry_decode(struct catalog_entry *entry, enum catalog_type type, struct span fields)
{
	entry->type = type;
	for (entry->count = 0; entry->count < G_N_ELEMENTS(references[0]); entry->count++)
		entry->numbers[entry->count] = 0;
	for (entry->count = 0; fields.at < fields.end && entry->count < ENTRY_MAX_NUMBERS;)
		entry->numbers[entry->count++] = varint_get(&fields);
}

size_t numbers_encode(const uint64_t *numbers, size_t count, uint8_t *bytes)
{
	uint8_t *end = bytes;

	for (size_t i = 0; i < count; i++)
		end = varint_put(end, numbers[i]);
	return end - bytes;
}

void entry_map_ids(struct catalog_entry *entry, id_mapper *map, void *context)
{
	for (size_t i = 0; i < entry->count; i++) {
		/* Each further line has the fields of the first. */
		size_t field = entry->type == CATALOG_LINES && i > 2 ? 2 + (i - 2) % 3 : i;

		if (field < G_N_ELEMENTS(references[0]) && references[entry->type][field] &&
		    entry->numbers[i])
			entry->numbers[i] =
				map(context, references[entry->type][field], entry->numbers[i]);
	}
}

void change_map_ids(struct change *change, id_mapper *map, void *context)
{
	uint32_t *strings[3] = {0};

	if (change->stack)
		change->stack = map(context, CATALOG_STACK, change->stack);
	switch (change->type) {
	case CHANGE_PROCESS_START ... CHANGE_PROCESS_RENAME:
		strings[0] = &change->identity.comm;
		strings[1] = &change->identity.command;
		strings[2] = &change->identity.cgroup;
		break;
	case CHANGE_THREAD:
		strings[0] = &change->thread.name;
		break;
	case CHANGE_MAP:
	case CHANGE_ALTER:
		strings[0] = &change->region.label;
		if (change->type == CHANGE_MAP && change->region.file)
			change->region.file = map(context, CATALOG_FILE, change->region.file);
		break;
	case CHANGE_MARK:
		strings[0] = &change->mark.name;
		break;
	case CHANGE_TITLE:
		strings[0] = &change->title.text;
		break;
	case CHANGE_FIGURE:
	case CHANGE_READING:
		strings[0] = &change->figure.cgroup;
		break;
	default:
		return;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(strings); i++)
		if (strings[i] && *strings[i])
			*strings[i] = map(context, CATALOG_STRING, *strings[i]);
}
