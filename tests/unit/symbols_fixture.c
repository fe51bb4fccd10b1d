#include "symbols_fixture.h"

#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <ucontext.h>
#include <unistd.h>

struct location {
	char *names, *source;
};

static void location_destroy(void *data)
{
	struct location *location = data;

	g_free(location->names);
	g_free(location->source);
	g_free(location);
}

/* The linker's --wrap sends these calls here, and the fixture stands in for the writer. */
uint32_t __wrap_trace_write_module(void *context, const struct trace_module *module);
uint32_t __wrap_trace_write_location(void *context, uint32_t module, uint64_t address);
void __wrap_trace_write_lines(void *context, uint32_t id, const struct trace_line *lines,
			      size_t count);
bool __wrap_trace_renew(void *context, enum catalog_type type, uint32_t id);

bool __wrap_trace_renew(G_GNUC_UNUSED void *context, G_GNUC_UNUSED enum catalog_type type,
			uint32_t id)
{
	return id;
}

uint32_t __wrap_trace_write_module(void *context, const struct trace_module *module)
{
	struct symbols_fixture *fixture = context;

	g_ptr_array_add(fixture->modules, g_strdup(module->path));
	return fixture->modules->len;
}

uint32_t __wrap_trace_write_location(void *context, uint32_t module, G_GNUC_UNUSED uint64_t address)
{
	struct symbols_fixture *fixture = context;

	assert_true(module <= fixture->modules->len);
	g_ptr_array_add(fixture->locations, g_new0(struct location, 1));
	return fixture->locations->len;
}

static struct location *location_of(const struct symbols_fixture *fixture, uint32_t id)
{
	assert_in_range(id, 1, fixture->locations->len);
	return fixture->locations->pdata[id - 1];
}

void __wrap_trace_write_lines(void *context, uint32_t id, const struct trace_line *lines,
			      size_t count)
{
	struct location *location = location_of(context, id);
	g_autofree char *file = g_path_get_basename(lines[0].file);
	GString *names = g_string_new(NULL);

	assert_null(location->names);
	while (count--)
		g_string_append_printf(names, "%s%s", lines[count].function, count ? ";" : "");
	location->names = g_string_free(names, false);
	location->source = g_strdup_printf("%s:%u", file, lines[0].line);
}

static void count_withdrawal(void *context)
{
	((struct symbols_fixture *)context)->withdrawals++;
}

struct code_owner own_process(void)
{
	return (struct code_owner){.pid = getpid(), .inner_pid = getpid(), .uid = geteuid()};
}

struct code_mapping fixture_describe_file(const char *path, uint64_t start)
{
	struct stat status = {0};

	stat(path, &status);
	return (struct code_mapping){
		.start = start,
		.end = start + status.st_size,
		.path = path,
		.version = {status.st_dev, status.st_ino,
			    .changed = status.st_ctim.tv_sec * INT64_C(1000000000) +
				       status.st_ctim.tv_nsec},
		.inode = status.st_ino,
		.size = status.st_size,
		.modified = status.st_mtim.tv_sec * INT64_C(1000000000) + status.st_mtim.tv_nsec,
		.is_late = true};
}

void fixture_map_file(struct code_map *map, const char *path, uint64_t start)
{
	struct code_mapping mapping = fixture_describe_file(path, start);

	code_map_add(map, &mapping);
}

static void add_own_code(struct code_map *map)
{
	g_autoptr(GRegex) pattern =
		g_regex_new("^(\\w+)-(\\w+) ..x. (\\w+) \\S+ \\d+ +(/.*|\\[vdso])$",
			    G_REGEX_MULTILINE, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;
	g_autofree char *maps = NULL;

	assert_true(g_file_get_contents("/proc/self/maps", &maps, NULL, NULL));
	for (g_regex_match(pattern, maps, 0, &match); g_match_info_matches(match);
	     g_match_info_next(match, NULL)) {
		g_auto(GStrv) fields = g_match_info_fetch_all(match);
		struct code_mapping mapping =
			fixture_describe_file(fields[4], g_ascii_strtoull(fields[1], NULL, 16));

		mapping.end = g_ascii_strtoull(fields[2], NULL, 16);
		mapping.offset = g_ascii_strtoull(fields[3], NULL, 16);
		code_map_add(map, &mapping);
	}
}

int symbols_fixture_setup(void **state)
{
	struct symbols_fixture *fixture = g_new0(struct symbols_fixture, 1);
	const struct code_owner owner = own_process();

	fixture->modules = g_ptr_array_new_with_free_func(g_free);
	fixture->locations = g_ptr_array_new_with_free_func(location_destroy);
	fixture->directory = g_dir_make_tmp("rssblame-symbols-XXXXXX", NULL);
	fixture->symbols = symbols_create(false, UINT64_MAX);
	symbols_begin(fixture->symbols,
		      &(struct symbols_sink){(void *)fixture, count_withdrawal, fixture});
	fixture->map = code_map_create(fixture->symbols, &owner);
	add_own_code(fixture->map);
	*state = fixture;
	return 0;
}

int symbols_fixture_setup_with_few_descriptors(void **state)
{
	struct rlimit limit;

	getrlimit(RLIMIT_NOFILE, &limit);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){DESCRIPTOR_LIMIT, limit.rlim_max});
	symbols_fixture_setup(state);
	return setrlimit(RLIMIT_NOFILE, &limit);
}

static int remove_entry(const char *path, G_GNUC_UNUSED const struct stat *status,
			G_GNUC_UNUSED int type, G_GNUC_UNUSED struct FTW *position)
{
	return remove(path);
}

int symbols_fixture_teardown(void **state)
{
	g_autofree struct symbols_fixture *fixture = *state;
	g_autofree char *directory = fixture->directory;

	code_map_destroy(fixture->map);
	symbols_destroy(fixture->symbols);
	g_ptr_array_unref(fixture->modules);
	g_ptr_array_unref(fixture->locations);
	g_free(fixture->text);
	return nftw(directory, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

/* The kernel copies, as the sanitizer would object to reading other frames. */
static void copy_stack(struct symbols_fixture *fixture, int index, uint64_t address)
{
	struct iovec to = {fixture->stack[index], FIXTURE_STACK_SIZE};
	struct iovec from = {GSIZE_TO_POINTER(address), FIXTURE_STACK_SIZE};
	ssize_t size = process_vm_readv(getpid(), &to, 1, &from, 1, 0);

	fixture->snapshot.pieces[index] =
		(struct stack_piece){address, MAX(size, 0), .bytes = to.iov_base};
}

__attribute__((noinline)) void fixture_capture(struct symbols_fixture *fixture)
{
	static const int order[REGISTER_COUNT] = {
		REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
		REG_R9,	 REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
	static ucontext_t context;
	stack_t alternate;

	getcontext(&context);
	for (int i = 0; i < REGISTER_COUNT; i++)
		fixture->registers[i] = context.uc_mcontext.gregs[order[i]];
	fixture->snapshot = (struct stack_snapshot){.registers = fixture->registers};
	copy_stack(fixture, 0, fixture->registers[REGISTER_SP]);
	if (sigaltstack(NULL, &alternate) == 0 && (alternate.ss_flags & SS_ONSTACK))
		copy_stack(fixture, 1, fixture->thread_stack);
}

uint32_t fixture_locate(struct symbols_fixture *fixture, struct code_map *map, uint64_t ip)
{
	uint64_t registers[REGISTER_COUNT] = {[REGISTER_IP] = ip};

	code_map_unwind(map, &(struct stack_snapshot){.registers = registers}, &fixture->unwound);
	assert_int_equal(fixture->unwound.count, 1);
	return fixture->unwound.locations[0];
}

const char *fixture_name(struct symbols_fixture *fixture, uint32_t location)
{
	symbols_finish(fixture->symbols);

	const char *names = location_of(fixture, location)->names;

	return names ? names : "?";
}

const char *fixture_source(struct symbols_fixture *fixture, uint32_t location)
{
	symbols_finish(fixture->symbols);
	return location_of(fixture, location)->source;
}

const char *fixture_unwind(struct symbols_fixture *fixture)
{
	const struct unwound *unwound = &fixture->unwound;

	code_map_unwind(fixture->map, &fixture->snapshot, &fixture->unwound);

	GString *text = g_string_new(unwound->truncated ? "[truncated];" : "");

	for (size_t i = unwound->count; i--;)
		g_string_append_printf(text, "%s%s", fixture_name(fixture, unwound->locations[i]),
				       i ? ";" : "");
	g_free(fixture->text);
	fixture->text = g_string_free(text, false);
	return fixture->text;
}

void assert_matches(const char *text, const char *glob)
{
	if (!g_pattern_match_simple(glob, text))
		fail_msg("%s does not match %s", text, glob);
}
