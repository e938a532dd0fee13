TESTS += test-python
TEST_BUILDS += python-ready
LINTS += lint-python
TEST_PACKAGES += python3-venv openssl

PYTHON := bindings/python
PYTHON_ENV := build/python/env
PYTHON_ABI := $(PYTHON)/src/libredlock/_abi.py
PYTHON_PROGRAMS := benches/python examples/demo tests/conformance/runners/python tests/packages
# It runs the checkout's package on the staged library. Bytecode is kept, as an installed package has it.
RUN_PYTHON = env -u PYTHONDONTWRITEBYTECODE PYTHONPATH=$(CURDIR)/$(PYTHON)/src $(abspath $(PYTHON_ENV))/bin/python

.PHONY: python-ready python-library wheel

python-ready: $(PYTHON_ENV)/ready $(PYTHON_ABI)

# The tests' environment has every requirement. The other two have only theirs, at the same versions.
build/python/env/ready: WANTED := -r $(PYTHON)/requirements.txt
build/python/cffi/ready: WANTED := cffi
build/python/wheel/ready: WANTED := cffi hatchling
build/python/%/ready: $(PYTHON)/requirements.txt
	@python3 -c 'import ensurepip' 2>/dev/null || scripts/setup.sh python3-venv ca-certificates
	@echo "setup: installing Python packages from PyPI in $(@D)"
	@python3 -m venv --clear $(@D)
	@$(@D)/bin/pip install --quiet --disable-pip-version-check --no-compile -c $< $(WANTED)
	@touch $@

$(PYTHON_ABI): include/redlock.h $(PYTHON)/declare.py | build/python/cffi/ready
	@build/python/cffi/bin/python $(PYTHON)/declare.py $@ >/dev/null
	@touch $@

# For build_hook.py, which reads the path.
python-library: $(OUT)/$(SONAME)
	@echo $<

run-demo: build/python/cffi/ready $(PYTHON_ABI)

wheel: $(OUT)/$(SONAME) build/python/wheel/ready
	WHEEL_LIBRARY=$< WHEEL_PLATFORM=$(WHEEL_PLATFORM) build/python/wheel/bin/hatchling build --target wheel --directory dist

bench: $(call bench_needs,python python-wait uncontended contended,python-ready)

test-python: stage python-ready
	$(RUN_PYTHON) -m pytest -q

lint-python: python-ready
	$(PYTHON_ENV)/bin/ruff check $(PYTHON) $(PYTHON_PROGRAMS)
	$(PYTHON_ENV)/bin/ruff format --check $(PYTHON) $(PYTHON_PROGRAMS)
	$(PYTHON_ENV)/bin/mypy $(PYTHON)/src $(PYTHON)/*.py $(wildcard $(PYTHON_PROGRAMS:%=%/*.py))
