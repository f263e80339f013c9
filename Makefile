BIN := .venv/bin
OUT ?= runs/demo-$(shell date +%Y%m%d-%H%M%S)
# Reads the clock once.
OUT := $(OUT)
# Other people's files, which some studies read. docs/contributing.md lists them.
DATA ?= ../shared/data

.PHONY: install demo demo-ant test test-core test-runs test-slow test-faults docs lock
.PHONY: learning learning-single learning-launchpad learning-generated

install: .venv/.installed

.venv/.installed: requirements.lock setup.py
	@bash install.sh

demo: install
	@$(BIN)/acme-explore train pointmaze-large --out "$(OUT)"
	@$(BIN)/acme-explore report "$(OUT)" --out "$(OUT)/report.html"

demo-ant: install
	@$(BIN)/acme-explore train antmaze-large-cpu method=auto max_steps=20_000 eval_every=5000 \
		eval_episodes=10 --out "$(OUT)"
	@$(BIN)/acme-explore report "$(OUT)" --out "$(OUT)/report.html"

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -m "not runs and not slow and not faults" --numprocesses 2 --dist worksteal

# The core, from a built wheel, on the newest Pythons. ALL=1 runs the whole quick tier there.
test-core: install
	bash .ci/core $(if $(ALL),--all)

# The longer whole runs, and the docs' examples.
test-runs: install
	$(BIN)/pytest -m "runs and not slow" --numprocesses 2 --dist worksteal

# Tries every preset and every option, and each variant of the other families.
test-slow: install
	$(BIN)/pytest -m slow --numprocesses 2 --dist worksteal

# Kills nodes and cuts links. The tests that make hosts need root, and the packages in .ci/run.
test-faults: install
	$(BIN)/pytest -m faults --numprocesses 2 --dist worksteal

# Builds the manual into build/site. A broken link or anchor fails it.
docs: install
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build

# The studies behind docs/results.md. Run again, it finishes only what is missing.
learning:
	$(MAKE) --keep-going learning-single learning-launchpad learning-generated

STUDY := $(BIN)/python launch/experiments/study.py
MORE := launch/experiments/studies
STUDIES := $(addsuffix -study,pointmaze carmaze pixelmaze actionless antmaze-medium antmaze-large)
STUDIES += $(addsuffix -study,door operator goals mega-prior sunrise viskill scout planner auto)
STUDIES += auto-suite auto-ablation auto-elsewhere sunrise-ablation
STUDIES += $(MORE)/auto-files.yaml $(wildcard $(MORE)/imitation-*.yaml)

learning-single: install
	$(STUDY) --data "$(DATA)" $(STUDIES)

learning-launchpad: install
	$(STUDY) --data "$(DATA)" --launch local_mp --parallel 1 $(MORE)/launchpad-*.yaml

# These two read data that this version of the code makes first.
learning-generated: HERE = $(shell $(STUDY) --where)
learning-generated: install
	$(BIN)/acme-explore train halfcheetah-cpu seed=100 --launch single --auto-resume --out "$(HERE)/expert"
	test -e "$(HERE)/cheetah-data" || $(BIN)/acme-explore data generate halfcheetah-cpu \
		--policy "$(HERE)/expert" --steps 5000 --noise 0.1 --workers 1 --out "$(HERE)/cheetah-data"
	$(STUDY) --data "$(HERE)" halfcheetah-study prior=cheetah-data
	test -e "$(HERE)/maze-data" || $(BIN)/acme-explore data generate pointmaze-large \
		--policy waypoints --steps 200000 --out "$(HERE)/maze-data"
	PYTHONPATH=tests/support $(STUDY) --data "$(HERE)" $(MORE)/auto-units.yaml

# Keeps the versions already in the lock wherever setup.py allows them.
lock: install
	PATH=".tools/uv/bin:$$PATH" UV_NATIVE_TLS=1 uv pip compile --quiet --python .venv/bin/python \
		$(addprefix --extra ,dev docs mep onnx tensorboard vertex wandb zarr) \
		--no-annotate --no-header setup.py --output-file requirements.lock
