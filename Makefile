PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo docs test lowest programs peers

demo: .venv/run.stamp
	$(BIN)/ripplerec demo

# The manual, as a site in site/. Any warning fails the build.
docs: .venv/docs.stamp
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict

test: .venv/dev.stamp programs .venv/node_modules/axe-core docs
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist loadscope

# The tests drive a real browser, database and proxy. Their S3 server is a Python package.
MISSING = $(strip \
	$(if $(shell command -v chromium),,chromium) \
	$(if $(shell command -v npm),,npm) \
	$(if $(shell command -v initdb)$(wildcard /usr/lib/postgresql/*/bin/initdb),,postgresql) \
	$(if $(shell command -v nginx)$(wildcard /usr/sbin/nginx),,nginx-light))

programs:
ifneq ($(MISSING),)
ifeq ($(shell id -u)$(notdir $(shell command -v apt-get)),0apt-get)
	apt-get update -qq
	DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $(MISSING) >/dev/null
else
	@echo "Some tests will be skipped. On Debian, run: sudo apt-get install $(MISSING)"
endif
endif

# axe checks the pages' accessibility. Without npm, those tests are skipped.
.venv/node_modules/axe-core: | .venv/run.stamp programs
	-npm install --silent --no-save --ignore-scripts --prefix .venv axe-core@4.14.1

# The core tests on the lowest versions that pyproject.toml allows. `make lowest PINNED=torch`
# takes torch's version from requirements.txt instead, as an old one is several GB.
CORE_TESTS := tests/cli tests/data tests/io/test_*.py tests/kernels tests/store tests/training tests/test_process.py \
	tests/evaluation/test_commands.py tests/evaluation/test_tuning.py \
	tests/io/connectors/test_databases.py tests/server/test_reads.py tests/server/test_writes.py \
	tests/server/test_processes.py tests/server/test_stalls.py

lowest: programs
	$(PYTHON) -m venv --clear .lowest
	.lowest/bin/python .ci/lowest.py $(PINNED) > .lowest/constraints.txt
	.lowest/bin/pip install -q --only-binary :all: -c .lowest/constraints.txt \
		-e ".[serve,torch,postgresql,tune]" httpx hypothesis pandas pytest xlsxwriter
	OMP_NUM_THREADS=1 .lowest/bin/pytest -q $(CORE_TESTS)

# The benchmarks' peers, apart from us and from each other, since some need NumPy 1.
peers: .peers/current .peers/numpy1 .peers/rectools

.venv/run.stamp: pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c requirements.txt -e .
	touch $@

.venv/docs.stamp: .venv/run.stamp
	$(BIN)/pip install -q -c requirements.txt -e ".[docs]"
	touch $@

.venv/dev.stamp: .venv/docs.stamp
	$(BIN)/pip install -q -c requirements.txt -e ".[serve,torch,embed,arrow,postgresql,reproduce,tune,ray,dev]"
	touch $@

.peers/%: benchmarks/peers/%.txt
	$(PYTHON) -m venv $@
	$@/bin/pip install -q -r $<
	$(if $(filter numpy1,$*),$@/bin/pip install -q --no-deps recbole==1.2.1 obp==0.4.1)
	touch $@
