/* Debug files from the servers in DEBUGINFOD_URLS, through elfutils' client and its cache. */
#pragma once

/* A sentence on why nothing can be fetched, or null. */
const char *download_obstacle(void);
/* The path of what a server gave for an untrusted ID, or null. The caller frees it. */
char *download_debug_file(const char *build_id);
