/* The files of this folder, built into the program. */
#pragma once

/* Each is one or more files, joined. */
extern const char page_markup[], page_style[], page_modules[];
extern const char flame_style[], flame_modules[];

/*
 * Makes joined modules one script by dropping their imports. They then share a scope, so no two may
 * declare the same name. The caller frees it.
 */
char *modules_to_script(const char *modules);
