/* Gives orders to the workload `sharers`, and holds `--metric proportional` against its Pss. */
#pragma once

#include "recording.h"

#define FAMILY_LIMIT 16

struct family {
	pid_t pids[FAMILY_LIMIT]; /* 0 for one that is not alive, or should not count */
	int size;
	bool counts_swap; /* `--metric real`, against SwapPss too */
	int orders[FAMILY_LIMIT], done;
};

/* Makes the FIFOs. Its first member is FAMILY_COMMAND, which the caller starts. */
struct family *family_create(void);
#define FAMILY_COMMAND text("%s family", workload_path("sharers"))

/* Has a member carry out orders, which a semicolon separates. See workloads/sharers.c. */
void order(struct family *family, int member, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* Returns the new member. */
int family_fork(struct family *family, int parent);
void family_kill(struct family *family, int member);

/* Each member has its Pss_Anon and Pss_Shmem, to the kernel's rounding, at a mark made now. */
void assert_pss(const struct recording *recording, const struct family *family, const char *mark);
/* The same for what the recorder finds out later. */
void await_pss(const struct recording *recording, const struct family *family, const char *mark);
