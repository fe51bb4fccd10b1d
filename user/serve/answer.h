/* From a request to its response. */
#pragma once

#include <microhttpd.h>

#include "serve/snapshot.h"

struct answerer {
	int recorder;
	struct snapshot *snapshot; /* the latest, or NULL */
	int64_t paid_at;	   /* when the time that profiles took is made up for */
};

/* Queues the response. It may wait for a snapshot. */
enum MHD_Result answer_request(struct answerer *answerer, struct MHD_Connection *connection,
			       const char *method, const char *path);
/* Frees a snapshot that is too old to use again. */
void answerer_forget_old(struct answerer *answerer);
