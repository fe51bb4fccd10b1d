#include "trace/service_names.h"

#include <string.h>

#include "trace/interpreters.h"
#include "trace/process_names.h"

#define DELETED " (deleted)"
#define CONTAINER_ID_DIGITS 64
#define SHORT_ID_DIGITS 12
#define POD_UID_DIGITS 32
#define HEX_DIGITS "0123456789abcdef"
#define LXC_PREFIX "lxc.payload."

/* A version may follow the name, as in python3.11. */
static const struct script_runner *find_interpreter(const char *path)
{
	const char *file = base_name(path);
	g_autofree char *name = g_strndup(file, strcspn(file, "0123456789 "));

	for (const struct script_runner *each = script_runners; each->commands; each++)
		if (g_strv_contains(each->commands, name))
			return each;
	return NULL;
}

static struct program_name plain_name(char *name, bool is_uncertain)
{
	return (struct program_name){name, g_strdup(name), .is_uncertain = is_uncertain};
}

static struct program_name script_name(const struct script_runner *interpreter, char **words)
{
	const char *program = base_name(words[0]);

	for (char **word = words + 1; *word; word++) {
		const char *path = *word + (g_str_has_prefix(*word, "./") ? 2 : 0);

		if (interpreter->with_code && g_strv_contains(interpreter->with_code, *word)) {
			char *name = g_strconcat(program, " ", *word, NULL);

			/* A shell's every command would be a service. */
			return interpreter->is_shell
				       ? plain_name(name, false)
				       : (struct program_name){name, g_strjoinv(" ", word),
							       .is_uncertain = true};
		}
		if (g_strv_contains(interpreter->with_value, *word) && word[1])
			word++;
		else if (**word && **word != '-')
			return (struct program_name){
				g_strconcat(program, " ", base_name(path), NULL),
				g_strconcat(program, " ", path, NULL), .is_key_readable = true};
	}
	/* The script may lie beyond where the command line was cut. */
	return (struct program_name){g_strdup(program), g_strjoinv(" ", words + 1),
				     .is_uncertain = !interpreter->is_shell};
}

/* Without the state that follows it, as in "sidekiq 7.1 shop [0 of 5 busy]". */
static char *title_name(char **words)
{
	GString *name = g_string_new(base_name(words[0]));

	for (char **word = words + 1; *word && g_ascii_isalpha(**word); word++) {
		if (g_str_equal(*word, "master") || strchr(*word, '='))
			break;
		g_string_append_printf(name, " %s", *word);
	}
	if (g_str_has_suffix(name->str, ":"))
		g_string_truncate(name, name->len - 1);
	return g_string_free(name, FALSE);
}

/* An upgrade leaves the old processes with a file that is deleted. */
static size_t path_length(const char *path)
{
	return strlen(path) - (g_str_has_suffix(path, DELETED) ? strlen(DELETED) : 0);
}

struct program_name program_name_of(const struct trace_identity *identity)
{
	g_auto(GStrv) words = g_strsplit(identity->command, " ", -1);
	const struct script_runner *interpreter = words[0] ? find_interpreter(words[0]) : NULL;
	const struct script_runner *program = find_interpreter(identity->program);
	char *name;

	if (interpreter && (program || !*identity->program || interpreter->is_shell))
		return script_name(interpreter, words);
	if (program && !program->is_shell && words[0] && *base_name(words[0]))
		return plain_name(title_name(words), true);
	name = identity_name(identity);
	if (strstr(name, ": "))
		*strstr(name, ": ") = '\0';
	return (struct program_name){name,
				     g_strndup(identity->program, path_length(identity->program)),
				     true, !identity_was_started_as(identity, name)};
}

void program_name_clear(struct program_name *name)
{
	g_free(name->name);
	g_free(name->key);
}

/* Docker, containerd, CRI-O and Podman name a cgroup ID, RUNTIME-ID.scope or SLICE:RUNTIME:ID. */
static char *container_of(const char *part)
{
	const char *id = part + strlen(part);

	while (id > part && !strchr("-:", id[-1]))
		id--;
	if (strspn(id, HEX_DIGITS) == CONTAINER_ID_DIGITS && !strstr(part, "conmon"))
		return g_strndup(id, SHORT_ID_DIGITS);
	return g_str_has_prefix(part, LXC_PREFIX) ? g_strdup(part + strlen(LXC_PREFIX)) : NULL;
}

/* The kubelet names one podUID, or kubepods-CLASS-podUID.slice with "_" for the UID's dashes. */
static char *pod_of(const char *part)
{
	const char *dash = strstr(part, "-pod"), *pod = dash ? dash + 1 : part;
	const char *uid = g_str_has_prefix(pod, "pod") ? pod + strlen("pod") : "";
	size_t length = strspn(uid, HEX_DIGITS "-_");

	return length >= POD_UID_DIGITS ? g_strdelimit(g_strndup(uid, length), "_", '-') : NULL;
}

static char *unit_of(const char *part)
{
	g_autofree char *container = container_of(part);

	if (container)
		return g_strconcat("container ", container, NULL);
	if (g_str_has_suffix(part, ".service") && !g_str_has_prefix(part, "user@"))
		return g_strdup(part);
	return NULL;
}

static char *innermost(const char *cgroup, char *(*name_of)(const char *part))
{
	g_auto(GStrv) parts = g_strsplit(cgroup, "/", -1);
	char *name = NULL;

	for (guint i = g_strv_length(parts); i-- && !name;)
		name = name_of(parts[i]);
	return name;
}

char *cgroup_unit(const char *cgroup)
{
	return innermost(cgroup, unit_of);
}

char *cgroup_container(const char *cgroup)
{
	return innermost(cgroup, container_of);
}

char *cgroup_pod(const char *cgroup)
{
	return innermost(cgroup, pod_of);
}
