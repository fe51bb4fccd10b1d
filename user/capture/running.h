/* What /proc says of the processes that are running. */
#pragma once

#include <glib.h>
#include <sys/types.h>

/* As pid_t. Empty if /proc belongs to another PID namespace. */
GArray *running_pids(void);
/* The names of them all, as a set. */
GHashTable *running_names(void);

/* 0 if it has none, or is gone. */
pid_t running_parent(pid_t pid);
/* Each is NULL if the process is gone. The caller frees it. */
char *running_name(pid_t pid);
char *running_program(pid_t pid);		  /* its file's name, without the folder */
char *running_arguments(pid_t pid, size_t *size); /* each ends in NUL */
