/* No state is held across a call to the allocator: it may throw, or run a new_handler. */
#include "heap/sampler/calls.h"

#include <errno.h>

#include "heap/sampler/countdown.h"
#include "heap/sampler/table.h"

static void stop_sampling(void)
{
	if (__atomic_exchange_n(&sampler_state.sampling, SAMPLING_FULL, __ATOMIC_RELAXED) !=
	    SAMPLING_FULL)
		sampler_report(SAMPLER_STATE, SAMPLING_FULL, sampler_state.mean, 0);
}

static uint64_t usable_size(const struct target *target, uintptr_t address)
{
	int saved_errno = errno;
	uint64_t size = target->usable_size ? target->usable_size(address) : 0;

	errno = saved_errno;
	return size;
}

bool block_remember(uintptr_t address, uint64_t size, uint64_t usable)
{
	int saved_errno = errno;
	bool inserted = table_insert(address, size, usable);

	if (inserted)
		sampler_report(SAMPLER_BLOCK, address, size, usable);
	else
		stop_sampling();
	errno = saved_errno;
	return inserted;
}

static bool remember(const struct target *target, uintptr_t address, uint64_t size)
{
	uint64_t usable = usable_size(target, address);

	return block_remember(address, size, usable < size ? size : usable);
}

void block_forget(uintptr_t address)
{
	if (table_remove(address).address)
		sampler_report(SAMPLER_FREE, address, 0, 0);
}

static uintptr_t pass_on(const struct target *target, const struct call *call)
{
	const uintptr_t *with = call->arguments;

	return target->function(with[0], with[1], with[2], with[3], with[4], with[5]);
}

static uintptr_t allocate(const struct target *target, const struct call *call)
{
	struct sampler_entry old = table_remove(call->old);
	uint64_t size = call->size + !call->size;
	bool picked = countdown_picks(size);
	bool announced = picked && (call->effect & FILLS) && is_exact(size);

	if (announced)
		sampler_report(SAMPLER_BEGIN, old.address, size, 0);
	else if (old.address)
		sampler_report(SAMPLER_FREE, old.address, 0, 0);

	uintptr_t result = pass_on(target, call), block = result;

	if (call->effect & STORES)
		block = (int)result ? 0 : *(uintptr_t *)call->arguments[0];
	if (!(picked && block && remember(target, block, size)) && announced)
		sampler_report(SAMPLER_BLOCK, 0, size, 0);
	/* With a size of 0, a null pointer is no failure: the old block is gone. */
	if (old.address && !block && call->size && !(call->effect & RELEASES_ANYWAY))
		remember(target, old.address, old.size);
	return result;
}

/* Only the allocator can tell the size without reading the block. */
static uintptr_t copy(const struct target *target, const struct call *call)
{
	uintptr_t block = pass_on(target, call);
	uint64_t size = block && !call->old ? usable_size(target, block) : 0;

	if (size && countdown_picks(size))
		remember(target, block, size);
	return block;
}

/* The address stays the caller's throughout, so all can be reported afterwards. */
static uintptr_t stretch(const struct target *target, const struct call *call)
{
	uintptr_t size = pass_on(target, call);

	if (size >= call->size) {
		block_forget(call->old);
		if (countdown_picks(size))
			remember(target, call->old, size);
	}
	return size;
}

uintptr_t call_observe(const struct target *target, const struct call *call)
{
	if (call->effect & ALLOCATES)
		return allocate(target, call);
	if (call->effect & COPIES)
		return copy(target, call);
	if (call->effect & STRETCHES)
		return stretch(target, call);
	block_forget(call->old);
	return pass_on(target, call);
}
