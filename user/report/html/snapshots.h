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
	/* So far. Rows take room, and visits to regions and runs of pages take time. */
	uint32_t taken;
	uint64_t rows, visits;
};

/* At most so many regular ones and marks, and those that each process needs. The replay owns it. */
struct snapshots *snapshots_create(const struct report *report, struct replay *replay,
				   const struct process_list *processes, unsigned most_regular,
				   unsigned most_marks);

static inline struct snapshot *snapshot_at(const struct snapshots *snapshots, uint32_t index)
{
	return &g_array_index(snapshots->all, struct snapshot, index);
}

/* The index of the first at or after an instant, or else their number. */
uint32_t snapshots_first_from(const struct snapshots *snapshots, struct instant instant);

/* Writes "moments". */
void snapshots_write_moments(const struct snapshots *snapshots, struct json *json);
/* Writes the table "snapshots". */
void snapshots_write_table(const struct snapshots *snapshots, struct json *json);
