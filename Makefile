VENV ?= .venv
PYTHON := $(VENV)/bin/python
PYTEST := $(PYTHON) -m pytest -q --numprocesses=auto --maxprocesses=4 --dist=loadfile
PYTHON_VERSIONS ?= 3.7 3.6

.PHONY: demo test test-quick lint bench wheel test-package test-image test-horovod

demo: $(VENV)/.requirements
	$(PYTHON) run_summarization.py --mode=demo

test: $(VENV)/.requirements-dev
	$(PYTEST)

test-quick: $(VENV)/.requirements-dev
	$(PYTEST) -m 'not slow and not horovod'

lint: $(VENV)/.requirements-dev
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy

bench: $(VENV)/.requirements-dev
	$(PYTHON) -m benchmarks.run $(ONLY)

wheel: $(VENV)/.requirements
	$(PYTHON) -m pip wheel --quiet --no-deps --wheel-dir dist .

test-package: wheel
	scripts/test-package.sh $(PYTHON) dist/refnet-*.whl "git+file://$(CURDIR)"

test-image:
	$(MAKE) VENV=.venv-3.6 PYTHON_VERSIONS=3.6 .venv-3.6/.requirements
	scripts/test-image.sh .venv-3.6/bin/python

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
