/* The values of the tracer's table of PIDs. */
#pragma once

enum listing {
	LISTED_ALONE,
	LISTED_WITH_DESCENDANTS,
	LISTED_AS_RECORDERS_PARENT, /* at any remove: it waits for the recorder, so is no target */
};
