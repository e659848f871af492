# PY picks the platform: `make demo PY=3.14` uses TensorFlow 2, in .venv-3.14. Without it, .venv has TensorFlow 1.15,
# except on processors for which that has no build, such as Apple's.
PY =
$(if $(filter-out 3.6 3.7 3.14,$(PY)),$(error PY must be 3.14, 3.7 or 3.6))
PYTHON_VERSIONS ?= $(or $(PY),$(if $(filter x86_64,$(shell uname -m)),3.7 3.6,3.14))
VENV ?= .venv$(PY:%=-%)
PYTHON := $(VENV)/bin/python
PYTEST := $(PYTHON) -m pytest -q --numprocesses=auto --maxprocesses=4 --dist=loadfile
# The tests and benchmarks start many processes, and without cached bytecode each would compile TensorFlow anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo venv test test-quick lint bench wheel test-package test-image test-horovod

demo: $(VENV)/.requirements
	$(PYTHON) run_summarization.py --mode=demo

venv: $(VENV)/.requirements-dev

test: $(VENV)/.requirements-dev
	$(PYTEST)

test-quick: $(VENV)/.requirements-dev
	$(PYTEST) -m 'not slow and not horovod'

lint:
	@$(MAKE) --silent venv PY=3.14 PYTHON_VERSIONS=3.14 VENV=.venv-3.14
	.venv-3.14/bin/python -m ruff check .
	.venv-3.14/bin/python -m ruff format --check .
	.venv-3.14/bin/python -m mypy

bench: $(VENV)/.requirements-dev
	$(PYTHON) -m benchmarks.run $(ONLY)

wheel: $(VENV)/.requirements
	$(PYTHON) -m pip wheel --quiet --no-deps --wheel-dir dist .

test-package: wheel
	scripts/test-package.sh $(PYTHON) dist/refnet-*.whl "git+file://$(CURDIR)"

# The default image has Python 3.6.
test-image: IMAGE_PY = $(or $(PY),3.6)
test-image:
	$(MAKE) PY=$(IMAGE_PY) .venv-$(IMAGE_PY)/.requirements
	scripts/test-image.sh .venv-$(IMAGE_PY)/bin/python

# Horovod listens on every interface, so its tests run where there is only loopback.
test-horovod: $(VENV)/.horovod
	unshare --map-root-user --net sh -c 'ip link set lo up && $(PYTHON) -m pytest -q -m horovod'

$(VENV)/.horovod: $(VENV)/.requirements-dev
	$(PYTHON) -m pip install --quiet wheel
	HOROVOD_WITH_TENSORFLOW=1 HOROVOD_WITH_GLOO=1 $(PYTHON) -m pip install --quiet --prefer-binary \
		--no-build-isolation $$(grep -o 'horovod==[0-9.]*' setup.py)
	@touch $@

$(VENV)/.requirements-dev: requirements-serve.txt requirements-pretrained.txt
$(VENV)/.requirements $(VENV)/.requirements-dev: $(VENV)/.%: %.txt requirements.txt
	@scripts/make-venv.sh $(VENV) $< $(PYTHON_VERSIONS)
	@touch $@
