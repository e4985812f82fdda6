# Each target sets up its own virtual environment. WITH names more packages for it, such as torch.
ifeq ($(OS),Windows_NT)
PYTHON ?= python
BIN = Scripts
else
PYTHON ?= python3
BIN = bin
endif
PYTEST = --numprocesses 2 --dist loadfile
# These run with every index and vector checked against its array's bounds.
KERNEL_TESTS = tests/imaging tests/shapes tests/stages tests/inference
DATA ?= ../shared/data

.PHONY: demo test face-model

demo: .venv-demo/pyvenv.cfg
	.venv-demo/$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	.venv-demo/$(BIN)/lineament demo

test: .venv-test/pyvenv.cfg
	.venv-test/$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile --editable ".[dev,dask]" $(WITH)
	.venv-test/$(BIN)/python -m pytest $(PYTEST) $(addprefix --ignore ,$(KERNEL_TESTS))
	NUMBA_BOUNDSCHECK=1 .venv-test/$(BIN)/python -m pytest $(PYTEST) $(KERNEL_TESTS) tests/released

face-model: .venv-train/pyvenv.cfg
	.venv-train/$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[deep]" $(WITH)
	.venv-train/$(BIN)/python tools/train_face_model.py --data $(DATA)

.PRECIOUS: .venv-%/pyvenv.cfg
.venv-%/pyvenv.cfg:
	$(PYTHON) -m venv $(@D)
