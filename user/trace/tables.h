/* Builds the tables of processes, threads and events from the changes. Private to this folder. */
#pragma once

#include "trace/catalog.h"

struct tables;

/* `summary` gets the last instant, the start, the losses and the audit's corrections. */
struct tables *tables_create(const struct catalog *catalog, struct trace_summary *summary);
void tables_destroy(struct tables *tables);

void tables_add(struct tables *tables, const struct change *change);
/* Brings the `last` of living identities up to date. */
void tables_settle(struct tables *tables);

const GPtrArray *tables_processes(const struct tables *tables);
const struct trace_process *tables_process(const struct tables *tables, uint32_t id);
const GPtrArray *tables_events(const struct tables *tables, enum change_type type);
const char *tables_thread_name(const struct tables *tables, uint32_t process, uint32_t tid);
