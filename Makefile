PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test peers

demo: .venv/run.stamp
	$(BIN)/ripplerec demo

test: .venv/dev.stamp
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist loadscope

# The benchmarks' peers, apart from us and from each other, since some need NumPy 1.
peers: .peers/current .peers/numpy1

.venv/run.stamp: pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c requirements.txt -e ".[serve]"
	touch $@

.venv/dev.stamp: .venv/run.stamp
	$(BIN)/pip install -q -c requirements.txt -e ".[serve,tune,ray,dev]"
	touch $@

.peers/%: benchmarks/peers/%.txt
	$(PYTHON) -m venv $@
	$@/bin/pip install -q -r $<
	$(if $(filter numpy1,$*),$@/bin/pip install -q --no-deps recbole==1.2.1)
	touch $@
