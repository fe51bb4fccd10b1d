/* The programs that run scripts. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* The lists end in NULL. */
struct script_runner {
	const char *const *commands;
	const char *const *with_value; /* options that the next word belongs to */
	const char *const *with_code;  /* those after which the script itself follows; or NULL */
	bool is_shell;
	/* Where its native frames say little of the script; or NULL: */
	const char *language;
	const char *const *modules; /* the files that hold it */
};

/* Ends in a row without commands. */
extern const struct script_runner script_runners[];
