/* Feeds made-up events to a resolver, and replays its changes page by page. */
#pragma once

#include "resolve/resolver.h"

#define BASE UINT64_C(0x10000000)
#define AT(page) (BASE + (page)*PAGE_BYTES)
#define FIXTURE_PAGES 256
#define MAIN_TID 100
#define ACTOR_STACK 99

struct fixture {
	struct resolver *resolver;
	GArray *changes;
	uint64_t time;
	uint32_t space; /* of the next event */
	uint64_t mapped_pages;
};

/* A process that has exec'd, with `pages` mapped from BASE on and none resident. */
struct fixture *fixture_create(unsigned pages);
/* One that was running, and awaits its first audit. */
struct fixture *fixture_attach(unsigned pages);
void fixture_destroy(struct fixture *fixture);
typedef struct fixture Fixture;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Fixture, fixture_destroy)

void feed(struct fixture *fixture, struct event *event, size_t size, uint32_t tid, uint32_t stack);
void feed_faults(struct fixture *fixture, uint32_t tid, uint32_t stack, unsigned page,
		 unsigned count);
void feed_count(struct fixture *fixture, uint32_t tid, uint32_t stack, enum count_cause cause,
		int pages);
/* `third` and `fourth` are the call's further arguments. */
void feed_call(struct fixture *fixture, uint32_t tid, enum call_name name, unsigned page,
	       unsigned count, uint64_t third, uint64_t fourth);
void feed_return(struct fixture *fixture, uint32_t tid, int64_t result, unsigned page,
		 unsigned count, bool scan_follows);
/* The return of a call that mapped these pages, and its scan. */
void feed_mapped(struct fixture *fixture, uint32_t tid, unsigned page, unsigned count);
/* A scan that finds a page resident for each `#` in `picture` and in swap for each `s`, from BASE
 * on. */
void feed_scan(struct fixture *fixture, uint32_t tid, enum scan_cause cause, const char *picture);
/* A whole audit, as the resolver asks for it. */
void feed_audit(struct fixture *fixture, const char *picture);
void feed_mark(struct fixture *fixture);

/* The ledger at a mark. */
struct picture {
	/* From BASE on, a digit for each owner from 11 up, `?` for other owners, `.` for none. */
	char owners[FIXTURE_PAGES + 1];
	int64_t unplaced;
	unsigned fills;
};

/* Ends the recording. `mark` counts from 1. */
struct picture picture_at(struct fixture *fixture, unsigned mark);
