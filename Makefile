# Every target builds the environment it needs. Pass overrides as: make table3 ARGS="seeds=5"
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Python compiles what it imports, a small part of what is installed, and must keep the result.
unexport PYTHONDONTWRITEBYTECODE
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile \
	--constraint constraints.txt
# The versions in requires-python, which has the form ">=3.A,<3.B".
PYTHON_VERSIONS := $(shell awk -F '[.,"]' \
	'/^requires-python/ { for (minor = $$3; minor < $$5; minor++) print "3." minor }' pyproject.toml)
PRINT_VERSION := -c 'import sys; print("%d.%d" % sys.version_info[:2])'
# The same for an interpreter and for every virtual environment made from it.
PRINT_INTERPRETER := -c 'import os, sys; print(os.path.realpath(sys._base_executable))'

.PHONY: demo smoke table3 table3-light compact umap-report report test lint docs bench pins check-python
.PRECIOUS: $(VENV)/pyvenv.cfg

demo smoke table3 table3-light compact umap-report: $(VENV)/.installed
	$(BIN)/gpumap sweep $(subst -,_,$@) $(ARGS)

# Rebuilds the report of every store in results/ and runs/, or of DIR.
DIR ?= $(patsubst %/records,%,$(wildcard results/*/records runs/*/records))
report: $(VENV)/.installed
	@test -n "$(DIR)" || { echo "There are no runs yet; try make demo" >&2; exit 1; }
	set -e; for store in $(DIR); do $(BIN)/gpumap report $$store; done

test: $(VENV)/.installed-dev
	$(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=worksteal $(ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: $(VENV)/.installed-dev
	$(BIN)/mkdocs build --strict

bench: $(VENV)/.installed-bench
	$(BIN)/python scripts/bench.py $(ARGS)

# Needs uv. Run it after changing the dependencies in pyproject.toml.
pins:
	uv pip compile pyproject.toml --extra dev --extra bench --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file constraints.txt

check-python:
	@version=$$($(PYTHON) $(PRINT_VERSION)) || version="not runnable"; \
	case " $(PYTHON_VERSIONS) " in *" $$version "*) ;; *) \
		echo "PYTHON=$(PYTHON) is $$version; the supported versions are $(PYTHON_VERSIONS)." \
			"Select one, as in: make PYTHON=python$(firstword $(PYTHON_VERSIONS))" >&2; exit 1;; \
	esac

# Checked on every call, and rewritten only if the environment is absent or has another interpreter.
$(VENV)/pyvenv.cfg: check-python
	@set -e; test -n "$(VENV)" || { echo "VENV is empty" >&2; exit 1; }; \
	if [ ! -f "$@" ] && [ -n "$$(ls -A "$(VENV)" 2>/dev/null)" ]; then \
		echo "VENV=$(VENV) is neither empty nor a virtual environment; set another VENV" >&2; exit 1; \
	fi; \
	interpreter=$$($(PYTHON) $(PRINT_INTERPRETER)); \
	if [ "$$("$(BIN)/python" $(PRINT_INTERPRETER) 2>/dev/null)" != "$$interpreter" ] || \
		[ ! -d "$(VENV)/lib/python$$("$$interpreter" $(PRINT_VERSION))" ] || [ ! -e "$(BIN)/pip" ]; then \
		echo "Building $(VENV) with $$interpreter"; \
		rm -rf "$(BIN)" "$(VENV)/include" "$(VENV)/lib" "$(VENV)/lib64" "$(VENV)"/.installed*; \
		"$$interpreter" -m venv "$(VENV)"; \
	fi

$(VENV)/.installed: $(VENV)/pyvenv.cfg pyproject.toml constraints.txt
	$(INSTALL) --editable .
	touch $@

$(VENV)/.installed-%: $(VENV)/.installed
	$(INSTALL) --editable ".[$*]"
	touch $@
