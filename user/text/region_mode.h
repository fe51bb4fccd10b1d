/* A region's permissions as text. */
#pragma once

#include "ledger/region_map.h"
#include "text/units.h"

#define REGION_PROTECTION (REGION_READ | REGION_WRITE | REGION_EXEC)

/* As in /proc/PID/maps: "rw-p", "r--s". */
static inline struct short_text region_mode(uint32_t flags)
{
	return (struct short_text){
		{flags & REGION_READ ? 'r' : '-', flags & REGION_WRITE ? 'w' : '-',
		 flags & REGION_EXEC ? 'x' : '-', flags & REGION_SHARED ? 's' : 'p'}};
}
