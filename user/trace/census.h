/* What a heap held at one time, as read from its allocators' own structures. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* The values of both enums are stored in traces. */
enum allocator { ALLOCATOR_GLIBC, ALLOCATOR_JEMALLOC, ALLOCATOR_PYMALLOC, ALLOCATOR_COUNT };

/* In bytes. The first three divide the heap's resident pages. */
enum heap_figure {
	HEAP_LIVE,
	HEAP_FREE,
	HEAP_UNREAD,	 /* where the walk had lost its place */
	HEAP_HEADERS,	 /* a part of HEAP_LIVE */
	HEAP_RETURNABLE, /* a part of HEAP_FREE: whole pages that the allocator can give up */
	HEAP_CACHED,	 /* a part of HEAP_FREE, which the allocator itself counts as allocated */
	HEAP_ALLOCATED,	 /* the live blocks with their headers, resident or not */
	HEAP_FIGURES,
};

/* The largest are kept. */
#define CENSUS_MAX_GROUPS 1024
/* No heap is larger, and sums of such figures stay far from overflow. */
#define CENSUS_MAX_FIGURE (INT64_C(1) << 48)

/* The live blocks of one type and size. */
struct census_group {
	const char *type;   /* untrusted; empty if they have none */
	int64_t block_size; /* what is usable */
	int64_t blocks;
	int64_t bytes; /* of them that are resident */
};

typedef struct census {
	uint32_t process, space;    /* in a trace */
	uint64_t time, duration;    /* it was half done at `time` */
	const char *refusal;	    /* why there are no figures, as a clause; empty if there are */
	int64_t anonymous, swapped; /* of the whole process, from the kernel */
	int64_t bytes[ALLOCATOR_COUNT][HEAP_FIGURES];
	GArray *groups;	     /* struct census_group */
	GStringChunk *texts; /* NULL where a trace owns them */
} Census;

extern const char *const allocator_names[ALLOCATOR_COUNT];

struct census *census_create(void);
void census_destroy(struct census *census);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Census, census_destroy)

/* A copy that lives as long as the census. */
const char *census_keep_text(struct census *census, const char *text);
/* For figures from a hostile source: it clamps the group's, and drops it past the limit. */
void census_add_group(struct census *census, struct census_group group);

static inline int64_t census_clamp(int64_t figure)
{
	return CLAMP(figure, 0, CENSUS_MAX_FIGURE);
}

static inline const struct census_group *census_group_at(const struct census *census, guint index)
{
	return &g_array_index(census->groups, struct census_group, index);
}

/* Over all allocators. */
int64_t census_figure(const struct census *census, enum heap_figure figure);
int64_t census_resident(const struct census *census);
/* The anonymous pages that are in no heap that it read. */
int64_t census_outside(const struct census *census);
bool census_has_allocator(const struct census *census, enum allocator allocator);
