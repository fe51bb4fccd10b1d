# What each job needs from Debian or Ubuntu. 'A|B' is A, or B where there is no A.
BUILD_PACKAGES := gcc libc6-dev clang 'bpftool|linux-tools-generic' pkg-config libbpf-dev \
	libelf-dev libdw-dev zlib1g-dev libglib2.0-dev libncurses-dev libiberty-dev libzstd-dev \
	libmicrohttpd-dev
STATIC_PACKAGES := libbz2-dev liblzma-dev
# redis-tools holds the server too, without the service that redis-server would start. For the same
# reason, tests/formats/fetch-prometheus only unpacks Prometheus.
TEST_PACKAGES := $(STATIC_PACKAGES) libcmocka-dev gcc-multilib g++ git dpkg-dev procps systemd \
	python3 python3-dev python3-greenlet \
	sqlite3 nodejs stress-ng redis-tools golang-go rustc jq tmux strace \
	'chromium|chromium-browser' 'chromium-driver|chromium-chromedriver' python3-selenium \
	libdevel-nytprof-perl groff-base lld llvm dwz xz-utils libclang-rt-dev musl-tools valgrind \
	libjemalloc-dev 'libtcmalloc-minimal4t64|libtcmalloc-minimal4' 'libmimalloc3|libmimalloc2.0'
LONG_TEST_PACKAGES := default-jdk-headless postgresql python3-numpy zsh ksh \
	nginx php-fpm memcached ruby iproute2
GUEST_PACKAGES := qemu-system-x86 busybox-static e2fsprogs zstd
BENCH_PACKAGES := 'linux-perf|linux-tools-generic' bpftrace heaptrack python3 sqlite3 g++ \
	valgrind libjemalloc2 'libtcmalloc-minimal4t64|libtcmalloc-minimal4' \
	'libmimalloc3|libmimalloc2.0'
LINT_PACKAGES := clang-format clang-tidy shellcheck flake8 eslint node-typescript

INSTALL_PACKAGES := V=$(V) user/packaging/packages install

$(BUILD)/packages-checked:
	@user/packaging/packages check '$(CC)' '$(CLANG)' '$(BPFTOOL)'
	@mkdir -p $(@D) && touch $@

# Makes the targets $(1) on every core, in a new make that sees the packages just installed. What
# it builds under sudo goes to the checkout's owner, so that a plain `make` still works afterwards.
make_for_owner = $(MAKE) --no-print-directory $(if $(findstring -j,$(MAKEFLAGS)),,-j$(shell nproc)) \
	$(1); status=$$?; chown -fR --reference=. $(BUILD); exit $$status
