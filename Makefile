# Each target sets up its own virtual environment. WITH names more packages for it, such as torch.
ifeq ($(OS),Windows_NT)
PYTHON ?= python
BIN = Scripts
else
PYTHON ?= python3
BIN = bin
endif
DATA ?= ../shared/data

.PHONY: demo test face-model

demo: .venv-demo/pyvenv.cfg
	.venv-demo/$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	.venv-demo/$(BIN)/lineament demo

test: .venv-test/pyvenv.cfg
	.venv-test/$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile --editable ".[dev,dask]" $(WITH)
	.venv-test/$(BIN)/python -m pytest --numprocesses 2 --dist loadfile

face-model: .venv-train/pyvenv.cfg
	.venv-train/$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[deep]" $(WITH)
	.venv-train/$(BIN)/python tools/train_face_model.py --data $(DATA)

.PRECIOUS: .venv-%/pyvenv.cfg
.venv-%/pyvenv.cfg:
	$(PYTHON) -m venv $(@D)
