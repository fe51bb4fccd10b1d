/* The instants at which the HTML has exact figures, and the names of some of them. */
#pragma once

#include "report/html/process_list.h"

#define ALL_PROCESSES (-1)

struct snapshot {
	struct instant at;
	int process;	 /* the index of the listed one that it is for, or ALL_PROCESSES */
	bool is_regular; /* or else it serves only under its names */
	bool guessed;	 /* see space_holdings() */
};

struct snapshots {
	GArray *all;	 /* struct snapshot, in time order */
	GArray *moments; /* those that have a name */
	uint64_t period; /* between the regular ones */
	uint32_t marks;	 /* that have one */
};

/* At most so many regular ones and marks, and besides them, those that each process needs. */
struct snapshots *snapshots_create(const struct report *report,
				   const struct process_list *processes, unsigned most_regular,
				   unsigned most_marks);
void snapshots_destroy(struct snapshots *snapshots);

static inline struct snapshot *snapshot_at(const struct snapshots *snapshots, uint32_t index)
{
	return &g_array_index(snapshots->all, struct snapshot, index);
}

/* The index of the first at or after an instant, or else their number. */
uint32_t snapshots_first_from(const struct snapshots *snapshots, struct instant instant);

/* What the moment of a peak, an end or an exit is called. */
const char *moment_name(enum time_kind kind);

/* Writes "moments". */
void snapshots_write_moments(const struct snapshots *snapshots, struct json *json);
/* Writes the table "snapshots". */
void snapshots_write_table(const struct snapshots *snapshots, struct json *json);
