PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
INSTALL = "$(BIN)/pip" install --quiet

.PHONY: demo test test-all peers lint install-check windows-check kills docs bench

demo: $(VENV)/.base
	@folder=$$(mktemp -d) && trap 'rm -rf "$$folder"' EXIT && cp examples/harbour.txt "$$folder" && cd "$$folder" && \
	PATH="$(BIN):$$PATH" && set -ex && \
	ngramdb count harbour.txt && \
	ngramdb get "the boats" "in the beginning" && \
	ngramdb next "of the" && \
	ngramdb top -n 5 && \
	ngramdb lm -o model.arpa && \
	ngramdb ppl model.arpa harbour.txt

test: $(VENV)/.test
	"$(BIN)/pytest" -n auto -m "not slow"

test-all: $(VENV)/.test
	"$(BIN)/pytest" -n auto

# Without these, the tests that give our models to KenLM and pyctcdecode are skipped.
peers: $(VENV)/.peers

lint: $(VENV)/.lint
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"

install-check:
	PYTHON="$(PYTHON)" bash .ci/$@

windows-check: $(VENV)/.base
	bash .ci/windows-check "$(BIN)/python"

kills: $(VENV)/.test
	KILLS=200 "$(BIN)/pytest" -n auto tests/storage/test_crashes.py::test_a_kill_at_any_moment

# Rewrites the command reference, and the output of the examples in the docs.
docs: $(VENV)/.test
	UPDATE_DOCS=1 "$(BIN)/pytest" tests/commands/test_docs.py

bench: $(VENV)/.bench $(VENV)/.peers
	"$(BIN)/python" -m benchmarks $(ARGS)

$(VENV)/.base: pyproject.toml
	"$(PYTHON)" -m venv "$(VENV)"
	$(INSTALL) --editable .
	@touch $@

# pyctcdecode asks for NumPy 1, but works with 2.
$(VENV)/.peers: $(VENV)/.base
	bash .ci/install-kenlm "$(BIN)/python"
	$(INSTALL) --no-deps pyctcdecode pygtrie
	@touch $@

$(VENV)/.test $(VENV)/.lint $(VENV)/.bench: $(VENV)/.%: $(VENV)/.base
	$(INSTALL) --editable ".[$*]"
	@touch $@
