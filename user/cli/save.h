/* The command that a recorder runs for one incident. Nobody else has a use for it. */
#pragma once

#include "trace/segments/incidents.h"

#define SAVE_COMMAND "save-incident"

/* Its descriptors, from FIRST_SAVE_FD on. It reads the first two, and fills the others. */
enum { SAVE_FOLDER, SAVE_REQUEST, SAVE_TRACE, SAVE_PAGE, SAVE_SUMMARY, SAVE_FDS };
#define FIRST_SAVE_FD 3

struct save_request {
	struct incident incident;
	uint64_t first_number, folder_size;
	char path[PATH_MAX]; /* of the save, without an ending */
};

int command_save(int argc, char **argv);
