/* The files of this folder, built into the program. */
#pragma once

/* Each is one or more files, joined. */
extern const char html_markup[], html_style[], html_modules[];
extern const char svg_controls[], svg_style[], svg_modules[];

/*
 * Makes joined modules one script by dropping their imports. They then share a scope, so no two may
 * declare the same name. The caller frees it.
 */
char *modules_to_script(const char *modules);
