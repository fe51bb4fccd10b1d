/* Where a command's output goes. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

typedef struct output Output;

/*
 * NULL or "-" is stdout. A file appears whole at output_commit() or not at all, and a symlink that
 * another user planted is replaced, not followed.
 */
struct output *output_open(const char *path, GError **error);
/* Discards a file that was not committed. */
void output_destroy(struct output *output);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Output, output_destroy)

FILE *output_stream(const struct output *output);
/* Reports any write that failed. */
bool output_commit(struct output *output, GError **error);

/* Under sudo, makes the user who ran it the owner of a new file. */
void give_to_sudo_user(int fd);
