/* Stacks as text, for outputs that show the same ones again and again. */
#pragma once

#include "query/stacks/frames.h"

/* Appends the text for a stack's frames. */
typedef void stack_renderer(GString *out, const GArray *frames);

enum stack_extent {
	STACK_WHOLE,
	STACK_CALL_SITE, /* the renderer gets that frame alone */
};

typedef struct stack_texts StackTexts;

struct stack_texts *stack_texts_create(struct trace *trace, enum stack_extent extent,
				       stack_renderer *render);
void stack_texts_destroy(struct stack_texts *texts);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StackTexts, stack_texts_destroy)

/* Valid until the next call. */
const char *stack_text(struct stack_texts *texts, uint32_t stack);

/* A renderer for STACK_CALL_SITE: the frame as frame_describe() has it. */
stack_renderer render_call_site;
