#include "trace/process_names.h"

#include <string.h>

#define COMM_MAX 15	/* the kernel cuts names there */
#define COMMAND_MAX 255 /* and the recorder command lines */
#define LEAST_NEAR_PART 3
#define MOST_TYPOS 2

const struct trace_identity *identity_at(const struct trace_identity *identity, struct instant at)
{
	while (identity->next && identity->next->cause == CHANGE_PROCESS_RENAME &&
	       instant_compare(identity->next->first, at) <= 0)
		identity = identity->next;
	return identity;
}

/* The first file name in the command line that begins with a cut name, or NULL. */
static const char *find_whole_name(const struct trace_identity *identity, size_t *length)
{
	const char *command = identity->command;

	if (strlen(identity->comm) != COMM_MAX)
		return NULL;
	for (const char *at = command; (at = strstr(at, identity->comm)); at++) {
		*length = COMM_MAX + strcspn(at + COMM_MAX, " /:");
		if ((at == command || at[-1] == '/' || at[-1] == ' ') && at[*length] != '/')
			return at;
	}
	return NULL;
}

char *identity_name(const struct trace_identity *identity)
{
	size_t length;
	const char *whole = find_whole_name(identity, &length);

	return whole ? g_strndup(whole, length) : g_strdup(identity->comm);
}

bool identity_has_name(const struct trace_identity *identity, const char *name)
{
	size_t length, wanted = strlen(name);
	const char *whole;

	if (strncmp(identity->comm, name, COMM_MAX) != 0)
		return false;
	whole = wanted > COMM_MAX ? find_whole_name(identity, &length) : NULL;
	if (!whole)
		return true;
	if (!whole[length] && whole + length >= identity->command + COMMAND_MAX)
		return !strncmp(whole, name, length);
	/* The wanted name may itself hold a space or a colon. */
	return !strncmp(whole, name, wanted) && strchr(" :", whole[wanted]);
}

bool identity_was_started_as(const struct trace_identity *identity, const char *name)
{
	g_autofree char *program = g_strndup(identity->command, strcspn(identity->command, " :"));

	return *name && !strcmp(base_name(program), name);
}

bool names_are_near(const char *one, const char *other)
{
	g_autofree char *a = g_ascii_strdown(one, -1), *b = g_ascii_strdown(other, -1);
	size_t a_length = strlen(a), b_length = strlen(b), shorter = MIN(a_length, b_length);
	size_t head = 0, tail = 0;

	while (head < shorter && a[head] == b[head])
		head++;
	while (head + tail < shorter && a[a_length - tail - 1] == b[b_length - tail - 1])
		tail++;
	if (shorter >= LEAST_NEAR_PART && (strstr(a, b) || strstr(b, a)))
		return true;
	return head >= COMM_MAX ||
	       (head + tail >= MOST_TYPOS && head + tail + MOST_TYPOS >= MAX(a_length, b_length));
}
