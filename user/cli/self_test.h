/* The doctor's test: traces a small workload, and holds the report against the kernel's figure. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* On success, `resident_bytes` is the figure on which both agree. */
bool self_test_run(bool verbose, int64_t *resident_bytes, GError **error);
