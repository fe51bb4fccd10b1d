/*
 * mirror SOURCE TARGET: a FUSE daemon that shows the files of one folder in another. Writes fail.
 *
 * While the file "hold" says "OPCODE UID", it takes such requests and does not answer them. A 0
 * stands for any. Each adds a line to "held".
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/fuse.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

enum { MAX_READ = 1 << 17, MAX_INODES = 64, PAUSE_MICROSECONDS = 10000 };

struct request {
	struct fuse_in_header header;
	union {
		struct fuse_read_in read;
		char name[FUSE_MIN_READ_BUFFER];
	};
};

static int device;
/* A descriptor for each node, by its number. */
static int nodes[MAX_INODES], node_count = FUSE_ROOT_ID + 1;

static void reply(const struct request *request, int error, const void *bytes, size_t size)
{
	struct fuse_out_header header = {sizeof(header) + size, -error, request->header.unique};
	struct iovec parts[] = {{&header, sizeof(header)}, {(void *)bytes, size}};

	if (writev(device, parts, 2) < 0 && errno != ENOENT)
		err(EXIT_FAILURE, "cannot reply");
}

/* Its files date from 1970, so the recorder keeps no copy of them. */
static struct fuse_attr attributes_of(int fd)
{
	struct stat status = {0};

	fstat(fd, &status);
	return (struct fuse_attr){
		.ino = status.st_ino, .size = status.st_size, .mode = status.st_mode, .nlink = 1};
}

static void look_up(const struct request *request)
{
	int fd = openat(nodes[request->header.nodeid], request->name, O_RDONLY);
	struct fuse_entry_out entry = {FUSE_ROOT_ID, .attr = attributes_of(fd)};

	if (fd < 0 || node_count == MAX_INODES) {
		reply(request, ENOENT, NULL, 0);
		return;
	}
	nodes[node_count] = fd;
	while (attributes_of(nodes[entry.nodeid]).ino != entry.attr.ino)
		entry.nodeid++;
	if (nodes[entry.nodeid] == fd)
		node_count++;
	else
		close(fd);
	reply(request, 0, &entry, sizeof(entry));
}

/* The kernel may keep pages, but neither names nor attributes. */
static void answer(const struct request *request)
{
	static const struct fuse_init_out init = {FUSE_KERNEL_VERSION, FUSE_KERNEL_MINOR_VERSION,
						  .max_readahead = MAX_READ};
	static const struct fuse_open_out opened = {.open_flags = FOPEN_KEEP_CACHE};
	static const struct fuse_statfs_out system = {.st.namelen = NAME_MAX};
	static char bytes[MAX_READ];
	int fd = nodes[request->header.nodeid];
	struct fuse_attr_out attributes = {.attr = attributes_of(fd)};
	ssize_t size;

	switch (request->header.opcode) {
	case FUSE_INIT:
		reply(request, 0, &init, sizeof(init));
		break;
	case FUSE_LOOKUP:
		look_up(request);
		break;
	case FUSE_GETATTR:
		reply(request, 0, &attributes, sizeof(attributes));
		break;
	case FUSE_OPEN:
		reply(request, 0, &opened, sizeof(opened));
		break;
	case FUSE_READ:
		size = pread(fd, bytes, request->read.size, (off_t)request->read.offset);
		reply(request, 0, bytes, size < 0 ? 0 : size);
		break;
	case FUSE_STATFS:
		reply(request, 0, &system, sizeof(system));
		break;
	case FUSE_FLUSH:
	case FUSE_RELEASE:
		reply(request, 0, NULL, 0);
		break;
	case FUSE_FORGET:
	case FUSE_BATCH_FORGET:
	case FUSE_INTERRUPT:
		break;
	default:
		reply(request, ENOSYS, NULL, 0);
	}
}

static bool is_to_be_held(const struct request *request)
{
	int fd = open("hold", O_RDONLY);
	char text[32] = "", *rest;
	bool has_text = read(fd, text, sizeof(text) - 1) > 0;
	unsigned long opcode = strtoul(text, &rest, 10), uid = strtoul(rest, NULL, 10);

	close(fd);
	return has_text && (!opcode || opcode == request->header.opcode) &&
	       (!uid || uid == request->header.uid);
}

static void hold(const struct request *request)
{
	if (fork())
		return;
	dprintf(open("held", O_WRONLY | O_CREAT | O_APPEND, 0644), "%u\n", request->header.opcode);
	while (is_to_be_held(request))
		usleep(PAUSE_MICROSECONDS);
	answer(request);
	_exit(0);
}

int main(int argc, char **argv)
{
	static struct request request;
	char *options;

	if (argc != 3)
		errx(EXIT_FAILURE, "usage: mirror SOURCE TARGET");
	device = open("/dev/fuse", O_RDWR);
	nodes[FUSE_ROOT_ID] = open(argv[1], O_RDONLY);
	if (asprintf(&options, "fd=%d,rootmode=40000,user_id=0,group_id=0,allow_other", device) <
		    0 ||
	    mount("mirror", argv[2], "fuse", 0, options))
		err(EXIT_FAILURE, "cannot mount a FUSE file system");
	signal(SIGCHLD, SIG_IGN);
	while (read(device, &request, sizeof(request)) > 0 || errno == ENOENT)
		if (is_to_be_held(&request))
			hold(&request);
		else
			answer(&request);
	return 0;
}
