/* Stacks as text, for outputs that show the same ones again and again. */
#pragma once

#include "query/stacks/frames.h"

/* Appends the text for a stack's frames. */
typedef void stack_renderer(GString *out, const GArray *frames);

typedef struct stack_texts StackTexts;

struct stack_texts *stack_texts_create(const struct trace *trace, stack_renderer *render);
void stack_texts_destroy(struct stack_texts *texts);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StackTexts, stack_texts_destroy)

/* Valid until the next call. */
const char *stack_text(struct stack_texts *texts, uint32_t stack);

/* The call site, as frame_describe() has it. */
stack_renderer render_call_site;
