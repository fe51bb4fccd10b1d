/* Naming the ulimit behind a failure. */
#pragma once

#define LIMIT_HINT_BYTES 128

/*
 * If `message` holds a system error that a limit in force can cause, puts sentences on that into
 * `hint`, each after a space. Returns `hint`. It allocates nothing.
 */
const char *limit_hint(const char *message, char hint[LIMIT_HINT_BYTES]);
