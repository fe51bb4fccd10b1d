/* What /proc says about the calling thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct thread_status {
	bool has_mixed_ids; /* its real and effective ones differ */
	bool is_traced;
	uint64_t filters; /* of seccomp */
	uint64_t caught;  /* a bit for each signal with a handler, from signal 1 on */
};

/* It only opens, reads and closes, which any seccomp filter must allow the loader too. */
bool thread_status_read(struct thread_status *status);

/* Reads the digits at `*text`, after any blanks, and moves past them. The base is 10 or 16. */
uint64_t take_number(const char **text, unsigned base);
