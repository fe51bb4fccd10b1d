/* TIME, from its text to an instant of a trace. */
#include "fuzz.h"
#include "query/replay/instant.h"
#include "trace_builder.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct trace *trace;
	static struct instants instants;
	g_autofree char *text = g_strndup((const char *)data, size);
	g_autoptr(GError) error = NULL;
	struct time_spec spec;
	struct instant instant;

	if (!trace) {
		g_autoptr(Builder) builder = builder_create(TARGET_COMMAND);

		build_mark(builder, "a");
		build_mark(builder, "a");
		build_mark(builder, "a#2");
		build_everything(builder);
		trace = builder_open(builder);
		instants =
			(struct instants){trace, .selection = selection_create(trace, NULL, NULL)};
	}
	if (time_parse(text, &spec, &error) &&
	    time_resolve(&instants, &spec, TIME_END, &instant, &error))
		g_assert_true(instant.position <= trace_summary(trace)->last.position);
	else
		g_assert_nonnull(error);
	return 0;
}
