/* What the tracer needs of the machine. Each error says how to fix it. */
#pragma once

#include "capture/errors.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

/* `purpose` follows "cannot" in the error. */
bool require_root(const char *purpose, GError **error);
bool require_privileges(GError **error);
bool require_btf(GError **error);
bool require_no_lockdown(GError **error);
bool require_stack(GError **error);
