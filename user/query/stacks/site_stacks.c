#include "query/stacks/site_stacks.h"

#include "query/stacks/frames.h"

struct site_stacks {
	struct trace *trace;
	uint32_t known[]; /* by stack; 0 until it is needed */
};

struct site_stacks *site_stacks_create(struct trace *trace)
{
	struct site_stacks *sites =
		g_malloc0(sizeof(*sites) + trace_stack_limit(trace) * sizeof(uint32_t));

	sites->trace = trace;
	return sites;
}

void site_stacks_destroy(struct site_stacks *sites)
{
	g_free(sites);
}

static uint32_t cut_below_call_site(struct trace *trace, uint32_t stack)
{
	g_autoptr(GArray) frames = frames_of(trace, stack, NULL);

	for (guint i = frames_call_site(frames) + 1; i < frames->len; i++)
		if (!g_array_index(frames, struct frame, i).inlined)
			stack = trace_stack(trace, stack).parent;
	return stack;
}

uint32_t site_stack(struct site_stacks *sites, uint32_t stack)
{
	if (stack != STACK_NONE && !sites->known[stack])
		sites->known[stack] = cut_below_call_site(sites->trace, stack);
	return sites->known[stack];
}
