#include "trace/change_codec.h"

#include "trace/figures.h"

/* The bits of a record's mask, which says which of the common fields follow. */
enum {
	HAS_START = 1 << 0,
	HAS_LENGTH = 1 << 1,
	HAS_STACK = 1 << 2,
	HAS_FLAGS = 1 << 3,
	HAS_KIND = 1 << 4,
	HAS_TID = 1 << 5,
	HAS_SPACE = 1 << 6,
	HAS_PROCESS = 1 << 7,
};

#define COMMON_FIELDS 10 /* those, the time and the mask */
#define MAX_DETAILS 9
#define PAGE_NUMBER_LIMIT (UINT64_MAX / PAGE_BYTES)
/* No address space is larger, and sums of such sizes stay far from overflow. */
#define MAX_PAGES (INT64_C(1) << 45)

/* A member of the union in struct change. */
struct detail {
	uint8_t offset, size;
	bool is_signed;
};

#define MEMBER(name) (((struct change *)NULL)->name)
#define IS_SIGNED(name) ((typeof(MEMBER(name)))-1 < 1)
#define DETAIL(name)                                                                               \
	{                                                                                          \
		offsetof(struct change, name), sizeof(MEMBER(name)), IS_SIGNED(name)               \
	}
#define IDENTITY_DETAILS                                                                           \
	DETAIL(identity.pid), DETAIL(identity.parent), DETAIL(identity.comm),                      \
		DETAIL(identity.command), DETAIL(identity.cgroup)

/* The order is the file's. A new field goes last. */
static const struct detail details[CHANGE_TYPE_LIMIT][MAX_DETAILS + 1] = {
	[CHANGE_SPACE_START] = {DETAIL(birth.parent), DETAIL(birth.code_bytes),
				DETAIL(birth.stack_limit)},
	[CHANGE_PROCESS_START] = {IDENTITY_DETAILS},
	[CHANGE_PROCESS_EXEC] = {IDENTITY_DETAILS},
	[CHANGE_PROCESS_RENAME] = {IDENTITY_DETAILS},
	[CHANGE_PROCESS_EXIT] = {DETAIL(exit.status)},
	[CHANGE_THREAD] = {DETAIL(thread.name), DETAIL(thread.stack_address)},
	[CHANGE_MAP] = {DETAIL(region.flags), DETAIL(region.label), DETAIL(region.file),
			DETAIL(region.offset), DETAIL(region.contents)},
	[CHANGE_ALTER] = {DETAIL(region.flags), DETAIL(region.label)},
	[CHANGE_MOVE] = {DETAIL(move.to)},
	[CHANGE_UNPLACED] = {DETAIL(amount.pages)},
	[CHANGE_SWAP] = {DETAIL(amount.pages)},
	[CHANGE_CALL] = {DETAIL(call.name), DETAIL(call.result), DETAIL(call.pages),
			 DETAIL(call.args[0]), DETAIL(call.args[1]), DETAIL(call.args[2]),
			 DETAIL(call.args[3]), DETAIL(call.args[4]), DETAIL(call.args[5])},
	[CHANGE_MARK] = {DETAIL(mark.name)},
	[CHANGE_CRASH] = {DETAIL(crash.signal), DETAIL(crash.code), DETAIL(crash.address),
			  DETAIL(crash.stack_pointer)},
	[CHANGE_LOSS] = {DETAIL(loss.events), DETAIL(loss.stacks), DETAIL(loss.received),
			 DETAIL(loss.marks)},
	[CHANGE_SAMPLING] = {DETAIL(sampler.sampling), DETAIL(sampler.mean),
			     DETAIL(sampler.allocated)},
	[CHANGE_BLOCK] = {DETAIL(block.address), DETAIL(block.size), DETAIL(block.slack)},
	[CHANGE_BLOCK_FREE] = {DETAIL(block.address)},
	[CHANGE_BLOCK_BEGIN] = {DETAIL(block.address), DETAIL(block.size)},
	[CHANGE_TITLE] = {DETAIL(title.text)},
	[CHANGE_SAME_PAGES] = {DETAIL(same.space), DETAIL(same.address)},
	[CHANGE_FIGURE] = {DETAIL(figure.cgroup), DETAIL(figure.name), DETAIL(figure.value)},
	[CHANGE_READING] = {DETAIL(figure.cgroup)},
	[CHANGE_GAP] = {DETAIL(gap.length)},
};

static uint64_t zigzag(uint64_t value)
{
	return value << 1 ^ -(value >> 63);
}

static uint64_t unzigzag(uint64_t value)
{
	return value >> 1 ^ -(value & 1);
}

static uint64_t load_detail(const struct change *change, const struct detail *detail)
{
	const void *member = (const char *)change + detail->offset;

	if (detail->size == sizeof(uint64_t))
		return *(const uint64_t *)member;
	return detail->is_signed ? (uint64_t) * (const int32_t *)member : *(const uint32_t *)member;
}

static void store_detail(struct change *change, const struct detail *detail, uint64_t value)
{
	void *member = (char *)change + detail->offset;

	if (detail->size == sizeof(uint64_t))
		*(uint64_t *)member = value;
	else
		*(uint32_t *)member = value;
}

/* Collects the common fields that differ, behind their mask. */
struct differences {
	unsigned mask;
	uint8_t *end;
};

static void put_if(struct differences *out, unsigned bit, uint64_t value, uint64_t expected)
{
	if (value == expected)
		return;
	out->mask |= bit;
	out->end = varint_put(out->end, value);
}

static uint8_t *put_common(uint8_t *mask, const struct change *change, struct change *previous)
{
	struct differences out = {.end = mask + 1};
	uint64_t first = change->start / PAGE_BYTES;
	uint64_t pages = MAX(change->end / PAGE_BYTES, first) - first;

	put_if(&out, HAS_START, zigzag(first - previous->end / PAGE_BYTES), 0);
	put_if(&out, HAS_LENGTH, pages, (previous->end - previous->start) / PAGE_BYTES);
	put_if(&out, HAS_STACK, change->stack, previous->stack);
	put_if(&out, HAS_FLAGS, change->flags, previous->flags);
	put_if(&out, HAS_KIND, change->kind, previous->kind);
	put_if(&out, HAS_TID, change->tid, previous->tid);
	put_if(&out, HAS_SPACE, change->space, previous->space);
	put_if(&out, HAS_PROCESS, change->process, previous->process);
	*mask = out.mask;
	*previous = *change;
	previous->start = first * PAGE_BYTES;
	previous->end = (first + pages) * PAGE_BYTES;
	return out.end;
}

void change_encode(struct change_codec *codec, const struct change *change, GByteArray *chunk)
{
	uint8_t fields[(COMMON_FIELDS + MAX_DETAILS) * VARINT_MAX_BYTES];
	uint8_t *end = varint_put(fields, change->time - codec->time);

	codec->time = change->time;
	end = put_common(end, change, &codec->previous[change->type]);
	for (const struct detail *detail = details[change->type]; detail->size; detail++) {
		uint64_t value = load_detail(change, detail);

		end = varint_put(end, detail->is_signed ? zigzag(value) : value);
	}
	/* A zero byte is always a whole field, and missing fields read as 0. */
	while (end > fields && !end[-1])
		end--;
	record_append(chunk, change->type, fields, end - fields);
}

static void get_common(struct span *fields, struct change *change)
{
	unsigned mask = fields->at < fields->end ? *fields->at++ : 0;
	uint64_t first = change->end / PAGE_BYTES;
	uint64_t pages = (change->end - change->start) / PAGE_BYTES;

	if (mask & HAS_START)
		first += unzigzag(varint_get(fields));
	if (mask & HAS_LENGTH)
		pages = varint_get(fields);
	if (mask & HAS_STACK)
		change->stack = varint_get(fields);
	if (mask & HAS_FLAGS)
		change->flags = varint_get(fields);
	if (mask & HAS_KIND)
		change->kind = varint_get(fields);
	if (mask & HAS_TID)
		change->tid = varint_get(fields);
	if (mask & HAS_SPACE)
		change->space = varint_get(fields);
	if (mask & HAS_PROCESS)
		change->process = varint_get(fields);
	fields->malformed |= first > PAGE_NUMBER_LIMIT || pages > PAGE_NUMBER_LIMIT - first;
	change->start = first * PAGE_BYTES;
	change->end = (first + pages) * PAGE_BYTES;
}

static bool is_possible_move(const struct change *change)
{
	uint64_t to = change->move.to, length = change->end - change->start;

	return to % PAGE_BYTES == 0 && to <= UINT64_MAX - length &&
	       (to >= change->end || to + length <= change->start);
}

static bool is_amount(int64_t pages)
{
	return pages >= -MAX_PAGES && pages <= MAX_PAGES;
}

static bool is_possible(const struct change *change)
{
	if ((unsigned)change->kind >= KIND_COUNT)
		return false;
	switch (change->type) {
	case CHANGE_MAP:
	case CHANGE_FILL:
	case CHANGE_IN_SWAP:
		return (change->end - change->start) / PAGE_BYTES <= MAX_PAGES;
	case CHANGE_MOVE:
		return is_possible_move(change);
	case CHANGE_SAME_PAGES:
		return change->same.address % PAGE_BYTES == 0 &&
		       change->same.address <= UINT64_MAX - (change->end - change->start);
	case CHANGE_UNPLACED:
	case CHANGE_SWAP:
		return is_amount(change->amount.pages);
	case CHANGE_CALL:
		return is_amount(change->call.pages);
	case CHANGE_FIGURE:
		return change->figure.value >= NO_LIMIT && change->figure.value <= MAX_FIGURE;
	case CHANGE_GAP:
		return change->gap.length <= change->time;
	case CHANGE_SAMPLING:
		return change->sampler.mean <= SAMPLER_MAX_MEAN;
	case CHANGE_BLOCK ... CHANGE_BLOCK_BEGIN:
		return block_is_possible(change);
	default:
		return true;
	}
}

/* A later recorder may follow more calls and figures than this reader knows. */
static bool is_known(const struct change *change)
{
	if (change->type == CHANGE_FIGURE)
		return change->figure.name < FIGURE_COUNT;
	return change->type != CHANGE_CALL || (unsigned)change->call.name < CALL_COUNT;
}

const struct change *change_decode(struct change_codec *codec, struct span *chunk)
{
	struct span fields;
	uint64_t type;

	while (record_next(chunk, &type, &fields)) {
		uint64_t elapsed = varint_get(&fields);
		struct change *change;

		if (elapsed > INT64_MAX - codec->time) {
			chunk->malformed = true;
			break;
		}
		codec->time += elapsed;
		if (!type || type >= CHANGE_TYPE_LIMIT)
			continue;
		change = &codec->previous[type];
		change->type = type;
		change->time = codec->time;
		get_common(&fields, change);
		for (const struct detail *detail = details[type]; detail->size; detail++) {
			uint64_t value = varint_get(&fields);

			store_detail(change, detail, detail->is_signed ? unzigzag(value) : value);
		}
		chunk->malformed = fields.malformed || !is_possible(change);
		if (chunk->malformed)
			break;
		if (is_known(change))
			return change;
	}
	return NULL;
}
