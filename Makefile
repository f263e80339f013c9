BIN := .venv/bin
OUT ?= runs/demo-$(shell date +%Y%m%d-%H%M%S)
# Reads the clock once.
OUT := $(OUT)
STUDIES := $(addsuffix -study,pointmaze carmaze pixelmaze goals mega-prior sunrise actionless auto)
STUDIES += auto-suite auto-ablation auto-elsewhere sunrise-ablation
STUDIES += antmaze-medium-study antmaze-large-study door-study operator-study scout-study

.PHONY: install demo test test-core test-runs test-slow test-faults learning lock

install: .venv/.installed

.venv/.installed: requirements.lock setup.py
	@bash install.sh

demo: install
	@$(BIN)/acme-explore train pointmaze-large --out "$(OUT)"
	@$(BIN)/acme-explore report "$(OUT)" --out "$(OUT)/report.html"

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -m "not runs and not slow and not faults and not learning" --numprocesses 2 --dist worksteal

# The core, from a built wheel, on the newest Pythons. ALL=1 runs the whole quick tier there.
test-core: install
	bash .ci/core $(if $(ALL),--all)

# The longer whole runs, and the docs' examples.
test-runs: install
	$(BIN)/pytest -m runs --numprocesses 2 --dist worksteal

# Tries every preset and every option, and each variant of the other families.
test-slow: install
	$(BIN)/pytest -m slow --numprocesses 2 --dist worksteal

# Kills nodes and cuts links. The tests that make hosts need root, and the packages in .ci/run.
test-faults: install
	$(BIN)/pytest -m faults --numprocesses 2 --dist worksteal

# The learning checks behind docs/results.md. Run again, it finishes only what is missing.
# Other code or settings get another folder, so their runs are never counted.
learning: install
	$(BIN)/python -m acme_explore.benchmarks.learning --out runs/learning
	$(BIN)/pytest -m learning -s
	$(BIN)/python -m acme_explore.benchmarks.check_runs --out runs/learning $(STUDIES)

# Keeps the versions already in the lock wherever setup.py allows them.
lock: install
	PATH=".tools/uv/bin:$$PATH" uv pip compile --quiet --native-tls --python .venv/bin/python \
		--extra dev --extra vertex --extra wandb --no-annotate --no-header setup.py \
		--output-file requirements.lock
