#include "heap/exec/handover.h"

#include <string.h>

#include "sampler.h"

/* A handover is written as its bytes, each as two letters from this one on. */
#define FIRST_LETTER 'a'
#define LETTERS (2 * sizeof(struct handover))

size_t strings_count(char *const *strings)
{
	size_t count = 0;

	while (strings && strings[count])
		count++;
	return count;
}

const char *entry_value(const char *entry, const char *name)
{
	size_t length = strlen(name);

	return !strncmp(entry, name, length) && entry[length] == '=' ? entry + length + 1 : NULL;
}

const char *environment_value(char *const *environment, const char *name)
{
	const char *value = NULL;

	for (; !value && environment && *environment; environment++)
		value = entry_value(*environment, name);
	return value;
}

const char *preload_list(char *const *environment)
{
	const char *list = NULL;

	for (size_t i = strings_count(environment); !list && i--;)
		list = entry_value(environment[i], PRELOAD_VARIABLE);
	return list ? list : "";
}

bool preload_next(const char **list, struct preload_item *item)
{
	const char *slash;

	item->path = *list + strspn(*list, ": ");
	item->end = *list = item->path + strcspn(item->path, ": ");
	slash = memrchr(item->path, '/', item->end - item->path);
	item->name = slash ? slash + 1 : item->path;
	return item->path != item->end;
}

size_t handover_size(char *const *environment)
{
	return (strings_count(environment) + 3) * sizeof(char *) + sizeof(PRELOAD_VARIABLE "=:") +
	       sizeof((struct handover){0}.path) + strlen(preload_list(environment)) +
	       sizeof(HANDOVER_VARIABLE "=") + LETTERS;
}

static bool is_sampler(const struct preload_item *item)
{
	size_t length = item->end - item->name;

	return length == strlen(SAMPLER_FILE) && !memcmp(item->name, SAMPLER_FILE, length);
}

/* Ours stands in for a sampler of the user's, or each block would be reported twice. */
static char *write_preloads(char *text, const char *library, const char *list)
{
	struct preload_item item;

	text = stpcpy(stpcpy(text, PRELOAD_VARIABLE "="), library);
	while (preload_next(&list, &item))
		if (!is_sampler(&item))
			text = mempcpy(stpcpy(text, ":"), item.path, item.end - item.path);
	*text = '\0';
	return text + 1;
}

static void write_handover(char *text, const struct handover *handover)
{
	const unsigned char *bytes = (const unsigned char *)handover;

	text = stpcpy(text, HANDOVER_VARIABLE "=");
	for (size_t i = 0; i < sizeof(*handover); i++) {
		*text++ = FIRST_LETTER + bytes[i] / 16;
		*text++ = FIRST_LETTER + bytes[i] % 16;
	}
	*text = '\0';
}

char **handover_add(const struct handover *handover, char *const *environment, void *space)
{
	size_t count = strings_count(environment);
	char **entries = space;

	for (size_t i = 0; i < count; i++)
		entries[i] = environment[i];
	entries[count] = (char *)&entries[count + 3];
	entries[count + 1] =
		write_preloads(entries[count], handover->path, preload_list(environment));
	write_handover(entries[count + 1], handover);
	entries[count + 2] = NULL;
	return entries;
}

bool handover_read(const char *entry, struct handover *handover)
{
	const char *text = entry_value(entry, HANDOVER_VARIABLE);
	unsigned char *bytes = (unsigned char *)handover;

	if (!text || strlen(text) != LETTERS)
		return false;
	for (size_t i = 0; i < sizeof(*handover); i++)
		bytes[i] = (text[2 * i] - FIRST_LETTER) * 16 + text[2 * i + 1] - FIRST_LETTER;
	return handover->mean && handover->mean <= SAMPLER_MAX_MEAN &&
	       !handover->path[sizeof(handover->path) - 1];
}
