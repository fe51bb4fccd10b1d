/* Folds the faults that a thread takes between two of its calls, an entry for each call site. */
#pragma once

#include "query/history/history.h"

typedef struct run_folder RunFolder;

/* With `strict`, only neighbouring entries are folded, so that no two change places. */
struct run_folder *run_folder_create(struct trace *trace, bool strict, history_visitor *visit,
				     void *context);
void run_folder_destroy(struct run_folder *folder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RunFolder, run_folder_destroy)

/* Entries reach the visitor in the order that they came, once they can grow no more. */
void run_folder_add(struct run_folder *folder, const struct history_entry *entry);
void run_folder_flush(struct run_folder *folder);
