#include "query/stacks/stack_texts.h"

#include "containers/id_table.h"

#define MOST_KEPT_BYTES (64 << 20)

struct stack_texts {
	const struct trace *trace;
	stack_renderer *render;
	GHashTable *kept; /* from a stack to its text */
	size_t kept_bytes;
};

struct stack_texts *stack_texts_create(const struct trace *trace, stack_renderer *render)
{
	struct stack_texts *texts = g_new(struct stack_texts, 1);

	*texts = (struct stack_texts){trace, render, id_table_create(g_free), 0};
	return texts;
}

void stack_texts_destroy(struct stack_texts *texts)
{
	if (!texts)
		return;
	g_hash_table_unref(texts->kept);
	g_free(texts);
}

const char *stack_text(struct stack_texts *texts, uint32_t stack)
{
	const char *kept = id_table_get(texts->kept, stack);
	g_autoptr(GArray) frames = NULL;
	GString *text;

	if (kept)
		return kept;
	if (texts->kept_bytes > MOST_KEPT_BYTES) {
		g_hash_table_remove_all(texts->kept);
		texts->kept_bytes = 0;
	}
	frames = frames_of(texts->trace, stack, NULL);
	text = g_string_new(NULL);
	texts->render(text, frames);
	texts->kept_bytes += text->allocated_len;
	g_hash_table_insert(texts->kept, id_key(stack), text->str);
	return g_string_free(text, FALSE);
}

void render_call_site(GString *out, const GArray *frames)
{
	const struct frame *first = (const struct frame *)frames->data;
	guint site = frames_call_site(frames);

	if (frames_start_program(first, site))
		g_string_append(out, LOADER_LABEL);
	else
		frame_describe(out, &first[site]);
}
