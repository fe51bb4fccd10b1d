/* What people are told of a cgroup. Each function gives untrusted text, which the caller frees. */
#pragma once

#include "query/cgroups/account.h"

/* "cgroup /shop", "the machine". */
char *cgroup_name(const struct cgroup_history *cgroup);
/* A sentence: what it held, of which limit, and what grew. */
char *account_headline(const struct trace *trace, const struct account *account);
/* A constant. */
const char *charge_label(const struct cgroup_history *cgroup, enum charge charge);
/* What a line of the table needs said beside its label; or NULL. */
char *charge_remark(const struct cgroup_reading *reading, enum charge charge);
/* Sentences on where it leads; NULL if there is nothing to say. */
char *account_outlook(const struct account *account);
/* Sentences on whose limit was hit and what filled it; NULL if the trace does not tell. */
char *kill_explanation(const struct oom_kill *kill);
