/* What each event does to the model. `thread` is the event's, or NULL if it names none. */
#pragma once

#include "resolve/accounts.h"

/* amounts.c */
void handle_fault(struct thread *thread, const struct fault_event *event, uint32_t stack);
void handle_count(struct space *space, struct thread *thread, const struct count_event *event,
		  uint32_t stack);
void handle_withheld(struct space *space, const struct unsent_event *event);
void handle_recount(struct space *space, const struct recount_event *event);
/* Makes a claim of what a fault has counted but no scan has shown. */
void close_fault(struct thread *thread);

/* calls.c */
void handle_call(struct thread *thread, const struct call_event *event, uint32_t stack);
void handle_call_amount(struct thread *thread, enum page_kind kind, int64_t pages);
void handle_return(struct thread *thread, const struct return_event *event);
/* `seen`: a scan, if it needed one, has covered its range. */
void finish_call(struct thread *thread, bool seen);
/* Gives up on a call whose end will not come. */
void abandon_call(struct thread *thread);
/* The thread whose move must have happened before this fault or return, or NULL. */
struct thread *find_overtaken_move(const struct thread *thread, const struct event *event);
/* Whether another thread than `thread` is in a call on this range; with `moving`, in a move. */
bool is_contested(const struct space *space, const struct thread *thread, struct range range,
		  bool moving);

/* regions.c */
void handle_region(struct space *space, struct thread *thread, const struct region_event *event);
void handle_gap(struct space *space, struct thread *thread, const struct range_event *event);
void map_region(struct space *space, struct region region);
void unmap_range(struct space *space, struct range range, struct actor actor);
void grow_stack(struct thread *thread, uint64_t address);

/* pages.c */
void handle_pages(struct space *space, struct thread *thread, const struct pages_event *event);

/* audit.c */
void handle_audit_end(struct space *space, const struct range_event *event);
bool needs_audit(const struct space *space);

/* processes.c */
void handle_process(struct resolver *resolver, const struct process_event *event);
void handle_thread(struct space *space, const struct thread_event *event, uint32_t stack);
void handle_signal(struct thread *thread, const struct signal_event *event, uint32_t stack);
struct space *find_space(const struct resolver *resolver, uint32_t number);
struct thread *find_thread(struct space *space, uint32_t tid);
void announce_unborn(struct space *space);
void end_process(struct resolver *resolver, struct process *process, int32_t status);
void free_space(struct space *space);

/* order.c */
/* Handles an event about a space, now or once the events that belong before it have come. */
void handle_in_order(struct space *space, const struct event *event, size_t size, uint32_t stack);
/* Handles the events that wait, if they have since before `time`. */
void stop_waiting(struct space *space, uint64_t time);

/* resolver.c */
void dispatch(struct space *space, const struct event *event, uint32_t stack);
/* Makes the trace's totals the kernel's, for an instant that someone may ask about. */
void show_all_balances(struct resolver *resolver);
