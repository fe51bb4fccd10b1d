# `make lint` checks every file that git does not ignore; `make lint FILES='...'` only those, and
# `make lint PATHS='...'` those that git's pathspecs match.

# Root may be checking a user's tree.
FILES ?= $(wildcard $(shell git -c safe.directory='*' ls-files --cached --others --exclude-standard \
	-- $(PATHS) 2>/dev/null))
# In parts, so that each stays far from a suite's time limit. The last is all clang-tidy, which
# keeps every core busy.
LINT_SUITES := "make -k lint PATHS=':!tests :!user/query :!user/report'" \
	$(foreach part,tests user/report user/query,"make -k lint PATHS=$(part)")
C_FILES = $(filter %.c %.h %.cc,$(FILES))
SHELL_FILES = $(shell grep -lE '^.!/(usr/bin/env |bin/)(ba)?sh$$|^. shellcheck shell=' $(FILES) /dev/null)
PYTHON_FILES = $(filter %.py,$(FILES))

# Runs the command $(1) on the files $(2), if there are any.
on_any = $(if $(strip $(2)),@$(1) $(2))
# One clang-tidy for each of the files $(1), compiled with $(2).
tidy = @printf '%s\n' $(1) | xargs -rP$(shell nproc) -I{} .ci/tidy {} $(2)

LINTERS := lint-format lint-tidy lint-tidy-bpf lint-shell lint-python lint-javascript \
	lint-portability lint-layers
.PHONY: lint $(LINTERS)
lint: $(LINTERS)
	$(if $(strip $(FILES)),,$(error no file to check; outside a git checkout, set FILES))

lint-format:
	$(call on_any,clang-format --dry-run --Werror,$(C_FILES))

lint-tidy: $(if $(filter user/capture/%,$(FILES)),$(SKELETON))
	$(call tidy,$(filter-out bpf/%,$(filter %.c,$(FILES))),$(CPPFLAGS) -Itests/live -Itests/unit -std=gnu11)

lint-tidy-bpf:
	$(call tidy,$(filter bpf/%.bpf.c,$(FILES)),$(filter-out -Werror,$(BPF_FLAGS)) -DFOR_NEWER_KERNELS=0)

lint-portability:
	$(call on_any,.ci/portability,$(filter bpf/% include/% user/%,$(C_FILES)))

lint-layers:
	$(call on_any,.ci/layers,$(filter user/%,$(C_FILES)))

lint-shell:
	$(call on_any,shellcheck,$(SHELL_FILES))

lint-python:
	$(call on_any,flake8,$(PYTHON_FILES))

# Debian's eslint needs NODE_PATH under a Node that is not Debian's.
lint-javascript:
	$(call on_any,NODE_PATH=/usr/share/nodejs eslint --format unix,$(filter user/%.js,$(FILES)))
	$(if $(filter user/%.js,$(FILES)),@tsc --project user/report/html/assets)
