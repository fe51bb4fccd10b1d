/* What a service is called, by its command line and its cgroup. */
#pragma once

#include "trace/reader.h"

/* The strings are untrusted. */
typedef struct program_name {
	char *name; /* "nginx", "ruby mailer.rb" */
	char *key;  /* tells it from others of that name; empty if unknown */
	bool is_key_readable;
	bool is_uncertain; /* a title, or an interpreter with no script: its parent may say more */
} ProgramName;

/* Of the identity with which a process entered a program. */
struct program_name program_name_of(const struct trace_identity *identity);
void program_name_clear(struct program_name *name);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ProgramName, program_name_clear)

/* "redis.service", "container 3f2a9c1d04be", or NULL. Untrusted; free it. */
char *cgroup_unit(const char *cgroup);
/* Likewise "3f2a9c1d04be", or the name of an LXC container. */
char *cgroup_container(const char *cgroup);
/* Likewise the UID of a Kubernetes pod. */
char *cgroup_pod(const char *cgroup);
