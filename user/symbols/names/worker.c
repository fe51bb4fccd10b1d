#include "symbols/names/worker.h"

#include <fcntl.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include "symbols/files/go_table.h"
#include "symbols/files/remote.h"
#include "symbols/names/debug_file.h"
#include "symbols/names/debug_lines.h"

/* Files that were used before the last are kept within these. */
#define MAX_KEPT_FILES 64
#define KEPT_MEMORY_SHARE 10
/* Its own, two for its debug file, and one to spare. */
#define DESCRIPTORS_PER_FILE 4

struct named_file {
	uint64_t serial;
	enum name_sources sources;
	int fd;
	struct debug_search search;
	struct {
		void *bytes;
		size_t size;
	} member; /* a library in an archive */
	Dwfl *session;
	struct symbol_table *symbols;
	struct debug_lines *lines; /* null without DWARF */
};

static int hand_over_elf(G_GNUC_UNUSED Dwfl_Module *module, void **user_data,
			 G_GNUC_UNUSED const char *name, G_GNUC_UNUSED Dwarf_Addr base,
			 G_GNUC_UNUSED char **file_name, Elf **elf)
{
	*elf = ((struct debug_search *)*user_data)->elf;
	return -1;
}

static Elf *open_elf(struct named_file *file, const struct elf_layout *layout)
{
	if (!layout->base)
		return elf_begin(file->fd, ELF_C_READ_MMAP, NULL);

	void *bytes = mmap(NULL, layout->size, PROT_READ | PROT_WRITE, MAP_PRIVATE, file->fd,
			   (off_t)layout->base);

	if (bytes == MAP_FAILED)
		return NULL;
	file->member.bytes = bytes;
	file->member.size = layout->size;
	return elf_memory(bytes, layout->size);
}

/* At the addresses that the file gives. Null unless it is one that can be loaded. */
static Dwfl_Module *report_module(struct named_file *file, Elf *elf)
{
	GElf_Phdr segment = {0};
	Dwarf_Addr bias;
	void **user_data;

	for (int i = 0; segment.p_type != PT_LOAD; i++)
		if (!gelf_getphdr(elf, i, &segment)) {
			elf_end(elf);
			return NULL;
		}

	Dwfl_Module *module = dwfl_report_module(file->session, "",
						 segment.p_vaddr & -segment.p_align, UINT64_MAX);

	dwfl_report_end(file->session, NULL, NULL);
	file->search.elf = elf;
	dwfl_module_info(module, &user_data, NULL, NULL, NULL, NULL, NULL, NULL);
	*user_data = &file->search;
	return dwfl_module_getelf(module, &bias) ? module : NULL;
}

static struct named_file *named_file_create(const struct name_request *request, int fd, int socket)
{
	static const Dwfl_Callbacks callbacks = {.find_elf = hand_over_elf,
						 .find_debuginfo = debug_file_find};
	struct named_file *file = g_new0(struct named_file, 1);

	file->serial = request->serial;
	file->sources = request->sources;
	file->fd = fcntl(fd, F_DUPFD, 0);
	file->search = (struct debug_search){.socket = socket, .request = request};
	file->session = dwfl_begin(&callbacks);

	Dwfl_Module *module = report_module(file, open_elf(file, &request->layout));

	file->symbols = symbol_table_create(module, request->layout.go_table.size > 0);
	if (module && file->sources == SOURCES_ALL)
		file->lines = debug_lines_create(&file->search, fd, file->symbols);
	return file;
}

static void named_file_destroy(struct named_file *file)
{
	debug_lines_destroy(file->lines);
	debug_search_finish(&file->search);
	symbol_table_destroy(file->symbols);
	dwfl_end(file->session);
	if (file->member.bytes)
		munmap(file->member.bytes, file->member.size);
	close(file->fd);
	g_free(file);
}

static struct named_file *take_kept_file(GQueue *kept, const struct name_request *request)
{
	for (GList *link = kept->head; link; link = link->next) {
		struct named_file *file = link->data;

		if (file->serial == request->serial && file->sources == request->sources) {
			g_queue_delete_link(kept, link);
			return file;
		}
	}
	return NULL;
}

static size_t heap_in_use(void)
{
	struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd;
}

static void trim_kept_files(GQueue *kept, uint64_t memory, unsigned descriptors)
{
	while (kept->length > MIN(descriptors / DESCRIPTORS_PER_FILE, MAX_KEPT_FILES) ||
	       (kept->length > 1 && heap_in_use() > memory / KEPT_MEMORY_SHARE)) {
		named_file_destroy(g_queue_pop_tail(kept));
		malloc_trim(0);
	}
}

/* The symbol table names the outermost function, so that it has one name with and without DWARF. */
static GArray *find_lines(struct named_file *file, int fd, const struct elf_layout *layout,
			  uint64_t address)
{
	GArray *lines = g_array_new(false, false, sizeof(struct trace_line));
	struct go_source go;

	g_array_set_clear_func(lines, symbol_line_clear);
	if (file->lines)
		debug_lines_find(file->lines, address, lines);
	if (!lines->len && go_table_source(fd, layout, address, &go))
		source_lines_add(lines, g_strdup(go.function), g_strdup(go.file), go.line);

	char *symbol = symbol_table_find(file->symbols, address);

	if (symbol && lines->len) {
		struct trace_line *outermost =
			&g_array_index(lines, struct trace_line, lines->len - 1);

		g_free((char *)outermost->function);
		outermost->function = symbol;
	} else if (symbol) {
		source_lines_add(lines, symbol, NULL, 0);
	}
	return lines;
}

static bool send_answer(int socket, const GArray *lines)
{
	GVariantBuilder builder = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE(ANSWER_TYPE));

	for (guint i = 0; i < lines->len; i++) {
		const struct trace_line *line = &g_array_index(lines, struct trace_line, i);
		char function[ANSWER_MAX_TEXT], file[ANSWER_MAX_TEXT];

		/* Of too many inlined calls, those just inside the outermost function go. */
		if (i >= ANSWER_MAX_LINES - 1 && i != lines->len - 1)
			continue;
		g_strlcpy(function, line->function ? line->function : "", sizeof(function));
		g_strlcpy(file, line->file ? line->file : "", sizeof(file));
		g_variant_builder_add(&builder, "(^ay^ayu)", function, file, line->line);
	}

	g_autoptr(GVariant) answer = g_variant_ref_sink(g_variant_builder_end(&builder));
	size_t size = g_variant_get_size(answer);
	g_autofree char *message = g_malloc(size + 1);

	g_variant_store(answer, message);
	message[size] = MESSAGE_ANSWER;
	return message_send(socket, message, size + 1, -1);
}

void worker_serve(int socket, uint64_t memory, unsigned descriptors)
{
	struct name_request request;
	GQueue kept = G_QUEUE_INIT;

	for (int fd; file_receive(socket, &request, sizeof(request), &fd) == sizeof(request);) {
		struct named_file *file = take_kept_file(&kept, &request);

		/* Its server is gone. Empty answers would stand for good. */
		if (fd < 0)
			return;
		if (!file)
			file = named_file_create(&request, fd, socket);
		g_queue_push_head(&kept, file);
		for (size_t i = 0; i < request.count; i++) {
			g_autoptr(GArray) lines =
				find_lines(file, fd, &request.layout, request.addresses[i]);

			if (!send_answer(socket, lines))
				return;
		}
		close(fd);
		trim_kept_files(&kept, memory, descriptors);
	}
}
