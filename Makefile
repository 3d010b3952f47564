PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow lint docs bench

demo: .venv/package
	$(BIN)/hypertempo derive complete:3 --stationary --latex --check --alpha 0.3 --tau 60 --sigma 0.5

test: .venv/tools
	$(BIN)/pytest -n auto -m "not slow" $(PYTEST_FLAGS)

test-slow: .venv/tools
	$(BIN)/pytest -m slow $(PYTEST_FLAGS)

# mypy cannot follow the mapping from folders to package names, so it reads an installed copy.
lint: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/python .ci/layers.py
	rm -rf build
	$(BIN)/pip install --quiet --no-deps --upgrade --target build/typed .
	MYPYPATH=build/typed $(BIN)/mypy -p hypertempo

docs: .venv/docs
	rm -rf build/site
	$(BIN)/python -m sphinx --quiet --fail-on-warning --conf-dir docs . build/site
	cp build/site/README.html build/site/index.html

bench: .venv/tools
	$(BIN)/python -m benchmarks $(TOPICS)

.venv/package: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -e .
	touch $@

.venv/docs: .venv/package
	$(BIN)/pip install --quiet -e ".[docs]"
	touch $@

.venv/tools: .venv/package
	$(BIN)/pip install --quiet -e ".[dev]"
	touch $@
