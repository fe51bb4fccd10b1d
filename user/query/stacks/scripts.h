/* Stacks with the frames of a script: whose each frame is, and which of them people see. */
#pragma once

#include "query/stacks/frames.h"

/* A language whose frames the recorder reads. */
struct script_language {
	const char *name, *key;	 /* "Python", and "python" for JSON */
	const char *module;	 /* of its functions in a trace */
	const char *stub_prefix; /* of the machine code that stands for a function in a perf map */
	const char *unread_label, *deeper_label; /* in place of frames that are missing */
	/* The interpreter's start-up, of which the first function may run scripts, and its row. */
	const char *const *start_functions, *start_label;
	/* Sets the origin of each frame that has none yet. */
	void (*set_origins)(struct frame *frames, guint count);
	/* In a program that has it linked in. `known_file` is one of its source files, or empty. */
	bool (*is_interpreter_code)(const struct frame *frame, const char *known_file);
	/* What the site called, in the language's words; or NULL. It lives as long as the trace. */
	const char *(*callee)(const struct frame *frames, guint count, guint site);
};

extern const struct script_language python_scripts;

/* The language of a frame with this module and name, if it is a script's; or NULL. */
const struct script_language *language_of_code(const char *module, const char *name);
/* The language whose missing frames this label stands for; or NULL. */
const struct script_language *language_of_label(const char *label);
/* By its name, which a version may follow; or NULL. */
const struct script_language *language_named(const char *name);
/* The language of the innermost script frame, or of a label for such; NULL if there is none. */
const struct script_language *frames_language(const GArray *frames);

/* For frames_of(), where a frame has a language: joins stubs to functions, and sets origins. */
void scripts_annotate(const struct trace *trace, GArray *array);
/* The call site of a stack that has a language, unless --own finds one. */
guint scripts_call_site(const GArray *array);
/* The label of the row for an interpreter's start-up, if that is what the frame does; or NULL. */
const char *frame_start_label(const struct trace *trace, const struct frame *frame);
