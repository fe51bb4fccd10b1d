/* All that the changes so far leave behind, which can be told again as changes. */
#pragma once

#include "ledger/ledger.h"

typedef struct checkpoint Checkpoint;

struct checkpoint *checkpoint_create(void);
void checkpoint_destroy(struct checkpoint *checkpoint);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Checkpoint, checkpoint_destroy)

/* It keeps nothing of what has ended, so it does not grow with time. */
void checkpoint_apply(struct checkpoint *checkpoint, const struct change *change);

/* The change has no time. */
typedef void change_visitor(void *context, const struct change *change);

/*
 * Visits the changes that turn `known` into `wanted`, and applies them to it. NULL stands for
 * nothing known. Losses come first, so no peak appears that neither has.
 */
void checkpoint_restate(struct checkpoint *wanted, struct checkpoint *known, change_visitor *visit,
			void *context);

/* A living process as a CHANGE_PROCESS_START would give it now, or NULL. */
const struct change *checkpoint_process(const struct checkpoint *checkpoint, uint32_t id);
struct ledger *checkpoint_ledger(const struct checkpoint *checkpoint);
