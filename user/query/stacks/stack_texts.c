#include "query/stacks/stack_texts.h"

#include "containers/id_table.h"

#define MOST_KEPT_BYTES (64 << 20)

struct stack_texts {
	struct trace *trace;
	enum stack_extent extent;
	stack_renderer *render;
	GHashTable *kept; /* from a stack to a GString */
	size_t kept_bytes;
};

static void free_text(void *text)
{
	g_string_free(text, TRUE);
}

struct stack_texts *stack_texts_create(struct trace *trace, enum stack_extent extent,
				       stack_renderer *render)
{
	struct stack_texts *texts = g_new(struct stack_texts, 1);

	*texts = (struct stack_texts){trace, extent, render, id_table_create(free_text), 0};
	return texts;
}

void stack_texts_destroy(struct stack_texts *texts)
{
	if (!texts)
		return;
	g_hash_table_unref(texts->kept);
	g_free(texts);
}

static GString *render_and_keep(struct stack_texts *texts, uint32_t stack)
{
	g_autoptr(GArray) frames = frames_of(texts->trace, stack, NULL);
	GString *text;

	if (texts->extent == STACK_CALL_SITE)
		g_array_set_size(g_array_remove_range(frames, 0, frames_call_site(frames)), 1);
	if (texts->kept_bytes > MOST_KEPT_BYTES) {
		g_hash_table_remove_all(texts->kept);
		texts->kept_bytes = 0;
	}
	text = g_string_new(NULL);
	texts->render(text, frames);
	texts->kept_bytes += text->allocated_len;
	g_hash_table_insert(texts->kept, id_key(stack), text);
	return text;
}

const char *stack_text(struct stack_texts *texts, uint32_t stack)
{
	const GString *text = id_table_get(texts->kept, stack);

	if (!text)
		text = render_and_keep(texts, stack);
	return text->str;
}

void render_call_site(GString *out, const GArray *frames)
{
	frame_describe(out, &g_array_index(frames, struct frame, 0));
}
