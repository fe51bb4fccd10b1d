/* The mapped ranges of one address space, each with who mapped it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The values are stored in traces. */
enum region_flag {
	REGION_READ = 1 << 0,
	REGION_WRITE = 1 << 1,
	REGION_EXEC = 1 << 2,
	REGION_SHARED = 1 << 3,	      /* the `s` of /proc/PID/maps */
	REGION_GROWS_DOWN = 1 << 4,   /* VM_GROWSDOWN */
	REGION_STACK = 1 << 5,	      /* [stack] */
	REGION_HEAP = 1 << 6,	      /* [heap] */
	REGION_SHMEM = 1 << 7,	      /* its file's pages count as shmem */
	REGION_UNCOUNTED = 1 << 8,    /* hugetlbfs or device memory, never part of RSS */
	REGION_NO_RESERVE = 1 << 9,   /* MAP_NORESERVE */
	REGION_ACCOUNTED = 1 << 10,   /* charged to the commit limit; keeps it apart from others */
	REGION_HUGE_PAGES = 1 << 11,  /* MADV_HUGEPAGE */
	REGION_SMALL_PAGES = 1 << 12, /* MADV_NOHUGEPAGE, or a thread's stack */
	REGION_DELETED = 1 << 13,     /* its file is, whatever the file's entry says */
	REGION_MERGEABLE = 1 << 14,   /* KSM may share its pages, unseen */
};

/*
 * What one call mapped, or a part of it. The kernel joins like neighbours into one line of
 * /proc/PID/maps; here they stay apart while their mappers differ.
 */
struct region {
	uint64_t start, end;
	uint64_t offset;   /* in the file, of `start`; 0 without a file */
	uint64_t time;	   /* when it was mapped; of joined neighbours, the earliest */
	uint32_t flags;	   /* enum region_flag */
	uint32_t file;	   /* 0 for none */
	uint32_t contents; /* the same for all regions that map one file's pages; or 0 if unknown */
	uint32_t label;	   /* a string id: "[vdso]", "[anon:NAME]" from prctl, or 0 */
	uint32_t stack;	   /* who mapped it */
	uint32_t tid;
};

/* Whether the two would be one, but for who mapped them. */
bool region_continues(const struct region *lower, const struct region *upper);

struct region_map;

struct region_map *region_map_create(void);
/* Cheap: the two maps share their memory until either changes, so one thread must use both. */
struct region_map *region_map_clone(const struct region_map *map);
void region_map_destroy(struct region_map *map);

/* Replaces whatever was mapped in the region's range. */
void region_map_put(struct region_map *map, const struct region *region);
void region_map_remove(struct region_map *map, uint64_t start, uint64_t end);
/* Gives the mapped parts of a range new flags and a new label, and keeps who mapped them. */
void region_map_alter(struct region_map *map, uint64_t start, uint64_t end, uint32_t flags,
		      uint32_t label);

/* The first region that ends above `address`, or NULL. Valid until the map changes. */
const struct region *region_map_next(const struct region_map *map, uint64_t address);
/* The region that holds `address`, or NULL. Valid until the map changes. */
const struct region *region_map_find(const struct region_map *map, uint64_t address);
/* The size of all regions, in constant time. */
uint64_t region_map_bytes(const struct region_map *map);
