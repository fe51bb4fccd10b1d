/* Files of code, shared by the processes that map them, with what is known of each address. */
#pragma once

#include "symbols/files/mapped_file.h"
#include "symbols/names/namer.h"
#include "symbols/scripts/interpreter.h"
#include "symbols/unwind/walk.h"

struct module_set;

/* Keeps its arguments. */
struct module_set *module_set_create(const struct symbols_sink *sink, const struct root_set *roots,
				     struct namer *namer, unsigned descriptors);
void module_set_destroy(struct module_set *set);

/* Passes new locations to the namer and its answers to the trace. False once none is unnamed. */
bool module_set_poll(struct module_set *set);

/* A new reference, or null if the mapping holds JIT code. */
struct module *module_get(struct module_set *set, const struct code_mapping *mapping,
			  const struct code_view *view);
struct module *module_ref(struct module *module);
void module_unref(struct module *module);

bool module_is_sampler(const struct module *module);
/* For a mapping of that module. */
struct found_sampler module_sampler(const struct module *module,
				    const struct code_mapping *mapping);
/* For a mapping that has the byte at `offset` at `address`. */
struct interpreter module_interpreter(const struct module *module, uint64_t address,
				      uint64_t offset);

enum copy_verdict { COPY_NO, COPY_UNSURE, COPY_YES };

/* The part of a copy that stands for code, and where that is in the file. */
struct copied_code {
	uint64_t start, end, offset;
};

/* Whether `origin->copy` is of the module's code. Unless it is not, `code` is set. */
enum copy_verdict module_judge_copy(struct module *module, const struct code_mapping *origin,
				    const struct code_view *view, struct copied_code *code);
/* The same by one page of a live process, where `address` stands for `offset`. */
enum copy_verdict module_judge_page(struct module *module, const struct code_view *view,
				    uint64_t address, uint64_t offset);

/* `view` has the module at start..end, should its file have to be opened again. */
struct code_site *module_site(struct module *module, uint64_t offset, const struct code_view *view,
			      uint64_t start, uint64_t end);
uint32_t module_location(const struct raw_frame *frame);
