/* Whether executable memory is a copy of a module's code, at the address where that would be. */
#include "symbols/files/bytes.h"
#include "symbols/files/proc.h"
#include "symbols/module_state.h"

#define PAGE_WORDS (SAMPLE_BYTES / sizeof(__u64))

static uint64_t page_start(uint64_t address)
{
	return address - address % SAMPLE_BYTES;
}

/* By the hash of the page that stands for the one at `offset`. An empty page says nothing. */
static enum copy_verdict judge_hash(struct module *module, size_t index, uint64_t offset,
				    uint64_t hash)
{
	const struct elf_part *segment = &module->layout.segments[index];
	uint64_t before = MIN(MAX(segment->offset, offset) - offset, SAMPLE_BYTES);
	uint64_t used = MIN(segment->offset + segment->size - offset, SAMPLE_BYTES);
	__u64 page[PAGE_WORDS] = {0};

	if (!hash || hash == sample_hash(page, sizeof(page)))
		return COPY_UNSURE;
	if (file_read(module->fd, page, sizeof(page), offset) <= 0)
		return COPY_NO;
	if (hash == sample_hash(page, sizeof(page)))
		return COPY_YES;
	/* What shares the page with the segment need not have been copied. */
	memset((char *)page + used, 0, sizeof(page) - used);
	if (hash == sample_hash(page, sizeof(page)))
		return COPY_YES;
	memset(page, 0, before);
	return hash == sample_hash(page, sizeof(page)) ? COPY_YES : COPY_NO;
}

/* Most pages must agree: one may hold a breakpoint. Data that differ may have been written. */
static enum copy_verdict judge_samples(struct module *module, const struct code_copy *copy,
				       uint64_t bias)
{
	const struct elf_layout *layout = &module->layout;
	int equal = 0, different = 0;

	for (int sample = 0; sample < COPY_SAMPLES; sample++)
		for (size_t i = 0; i < layout->segment_count; i++) {
			const struct elf_part *segment = &layout->segments[i];
			uint64_t offset = copy_sample(copy, sample) - bias - segment->address +
					  segment->offset;
			enum copy_verdict verdict =
				elf_segment_maps(segment, offset)
					? judge_hash(module, i, offset, copy->hashes[sample])
					: COPY_UNSURE;

			equal += verdict == COPY_YES;
			different += verdict == COPY_NO && layout->is_code[i];
		}
	if (equal > different)
		return COPY_YES;
	return different ? COPY_NO : COPY_UNSURE;
}

static bool overlaps_code(const struct elf_layout *layout, const struct code_copy *copy,
			  uint64_t bias, struct copied_code *code)
{
	for (size_t i = 0; i < layout->segment_count; i++) {
		const struct elf_part *segment = &layout->segments[i];
		uint64_t start = segment->address + bias;

		code->start = MAX(copy->start, page_start(start));
		code->end = MIN(copy->end, page_start(start + segment->size + SAMPLE_BYTES - 1));
		code->offset = code->start - start + segment->offset;
		if (layout->is_code[i] && code->start < code->end)
			return true;
	}
	return false;
}

static bool can_read(struct module *module, const struct code_mapping *mapping,
		     const struct code_view *view)
{
	if (module->fd < 0 && !module->is_unreachable)
		module_open(module, mapping, view);
	return module->fd >= 0;
}

enum copy_verdict module_judge_copy(struct module *module, const struct code_mapping *origin,
				    const struct code_view *view, struct copied_code *code)
{
	const struct elf_layout *layout = &module->layout;
	bool is_program = origin->start == origin->end;
	enum copy_verdict best = COPY_NO;

	if (!can_read(module, origin, view))
		return COPY_NO;
	/* Two segments may share a page of the file, so the origin can be either. */
	for (size_t i = 0; i < layout->segment_count && best != COPY_YES; i++) {
		const struct elf_part *segment = &layout->segments[i];
		uint64_t offset = is_program ? segment->offset : origin->offset;
		uint64_t bias = origin->start - (segment->address + offset - segment->offset);
		struct copied_code found;

		if (!(is_program ? layout->is_code[i] : elf_segment_maps(segment, offset)) ||
		    bias % SAMPLE_BYTES || !overlaps_code(layout, origin->copy, bias, &found))
			continue;

		enum copy_verdict verdict = judge_samples(module, origin->copy, bias);

		if (verdict > best) {
			best = verdict;
			*code = found;
		}
	}
	return best;
}

enum copy_verdict module_judge_page(struct module *module, const struct code_view *view,
				    uint64_t address, uint64_t offset)
{
	int memory = proc_open_memory(view->owner.pid);
	__u64 page[PAGE_WORDS];
	bool was_read = memory >= 0 && read_at(memory, page, sizeof(page), page_start(address));

	if (memory >= 0)
		close(memory);
	if (!was_read || !can_read(module, &module->file, view))
		return COPY_NO;
	for (size_t i = 0; i < module->layout.segment_count; i++)
		if (module->layout.is_code[i] &&
		    elf_segment_maps(&module->layout.segments[i], offset))
			return judge_hash(module, i, page_start(offset),
					  sample_hash(page, sizeof(page)));
	return COPY_NO;
}
