#include "trace/amendment.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "trace/state.h"

#define COPY_BYTES (64U << 10)

struct amendment {
	const struct trace *trace;
	uint64_t kept_bytes;
	int added; /* the new chunks */
	struct trace_writer *writer;
};

/* The size of the file's header and its first `count` chunks, which were checked already. */
static uint64_t size_of_chunks(const struct trace *trace, uint32_t count)
{
	uint64_t size = sizeof(struct file_header);

	for (struct chunk_header header = {0}; count; count--) {
		if (pread(trace->fd, &header, sizeof(header), (off_t)size) != sizeof(header))
			return 0;
		size += sizeof(header) + GUINT32_FROM_LE(header.stored_bytes);
	}
	return size;
}

static bool check_original(const struct trace *trace, GError **error)
{
	const struct trace_summary *summary = &trace->summary;

	if (!trace->is_regular_file)
		return trace_fail(error, "%s is not a file. Save the trace in one first.",
				  summary->name);
	return !summary->damage ||
	       trace_fail(error,
			  "%s is damaged: %s. `head -c` with that number gives the intact part, "
			  "which can be named.",
			  summary->name, summary->damage);
}

struct amendment *amendment_create(const struct trace *trace, GError **error)
{
	/* A reader stops at the end chunk, so the new ones go before it. */
	uint32_t kept = trace->sequence - trace->summary.complete;
	struct amendment amendment = {trace, .added = -1};

	if (!check_original(trace, error))
		return NULL;
	errno = EIO;
	amendment.kept_bytes = size_of_chunks(trace, kept);
	if (amendment.kept_bytes)
		amendment.added = memfd_create("names", MFD_CLOEXEC);
	if (amendment.added < 0) {
		trace_fail(error, "cannot copy %s: %s.", trace->summary.name, g_strerror(errno));
		return NULL;
	}
	amendment.writer = trace_writer_resume(amendment.added, kept, trace->strings->len);
	return g_memdup2(&amendment, sizeof(amendment));
}

void amendment_destroy(struct amendment *amendment)
{
	if (!amendment)
		return;
	trace_writer_destroy(amendment->writer);
	close(amendment->added);
	g_free(amendment);
}

struct trace_writer *amendment_writer(const struct amendment *amendment)
{
	return amendment->writer;
}

int amendment_original(const struct amendment *amendment)
{
	return amendment->trace->fd;
}

bool amendment_is_current(const struct amendment *amendment)
{
	const struct trace *trace = amendment->trace;
	struct stat file;

	return trace->summary.complete || (!fstat(trace->fd, &file) &&
					   (uint64_t)file.st_size == trace->offset + trace->filled);
}

/* Not sendfile(), which refuses a descriptor that appends. */
static bool copy(int from, int to, uint64_t size)
{
	char block[COPY_BYTES];

	for (uint64_t done = 0; done < size;) {
		ssize_t count = pread(from, block, MIN(size - done, COPY_BYTES), (off_t)done);

		if (!count)
			errno = ENODATA;
		if (count <= 0 || (count = TEMP_FAILURE_RETRY(write(to, block, count))) < 0)
			return false;
		done += count;
	}
	return true;
}

bool amendment_write(struct amendment *amendment, int fd)
{
	bool is_complete = amendment->trace->summary.complete;

	return (is_complete ? trace_writer_finish : trace_writer_flush)(amendment->writer, NULL) &&
	       copy(amendment->trace->fd, fd, amendment->kept_bytes) &&
	       copy(amendment->added, fd, lseek(amendment->added, 0, SEEK_CUR));
}
