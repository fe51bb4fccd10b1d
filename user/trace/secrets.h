/*
 * Puts *** in place of the passwords, tokens and keys in a command line. Each function returns a
 * new string, and takes time in proportion to its input.
 */
#pragma once

#include <stddef.h>

/* For arguments that were joined already. Where they ended can only be guessed. */
char *secrets_mask(const char *command);
/* Joins the arguments with spaces. */
char *secrets_mask_argv(char *const *argv);
/* The same for arguments that each end in NUL, cut to the length that a trace keeps. */
char *secrets_mask_cmdline(const char *arguments, size_t size);
