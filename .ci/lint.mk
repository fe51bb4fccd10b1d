# `make lint` checks every file that git does not ignore; `make lint FILES='...'` only those.

FILES ?= $(wildcard $(shell git ls-files --cached --others --exclude-standard 2>/dev/null))
C_FILES = $(filter %.c %.h %.cc,$(FILES))
SHELL_FILES = $(shell grep -lE '^.!/(usr/bin/env |bin/)(ba)?sh$$|^. shellcheck shell=' $(FILES) /dev/null)
PYTHON_FILES = $(filter %.py,$(FILES))

# Runs the command $(1) on the files $(2), if there are any.
on_any = $(if $(strip $(2)),@$(1) $(2))
# One clang-tidy for each of the files $(1), compiled with $(2).
tidy = @printf '%s\n' $(1) | xargs -rP$(shell nproc) -I{} .ci/tidy {} $(2)

LINTERS := lint-format lint-tidy lint-tidy-bpf lint-shell lint-python lint-javascript
.PHONY: lint $(LINTERS)
lint: $(LINTERS)

lint-format:
	$(call on_any,clang-format --dry-run --Werror,$(C_FILES))

lint-tidy: $(if $(filter user/capture/%,$(FILES)),$(SKELETON))
	$(call tidy,$(filter-out bpf/%,$(filter %.c,$(FILES))),$(CPPFLAGS) -Itests/live -Itests/unit -std=gnu11)

lint-tidy-bpf:
	$(call tidy,$(filter bpf/%.bpf.c,$(FILES)),$(filter-out -Werror,$(BPF_FLAGS)))

lint-shell:
	$(call on_any,shellcheck,$(SHELL_FILES))

lint-python:
	$(call on_any,flake8,$(PYTHON_FILES))

# Debian's eslint needs NODE_PATH under a Node that is not Debian's.
lint-javascript:
	$(call on_any,NODE_PATH=/usr/share/nodejs eslint --format unix,$(filter user/%.js,$(FILES)))
	$(if $(filter user/%.js,$(FILES)),@tsc --project user/report/assets)
