# Environments and R libraries live in $(CACHE), outside the checkout.
CACHE := $(shell tools/setup cache)
TOOLS := $(CACHE)/tools/bin
RSCRIPT ?= Rscript
export RSCRIPT
# keras3 needs a recent reticulate. Unless you name an R, conda-forge's stands in for one without.
WITH_RECENT_R = RSCRIPT=$(if $(filter file,$(origin RSCRIPT)),$$(tools/setup recent-r),"$(RSCRIPT)") &&

.PHONY: run test test-fast test-python test-r test-cuda test-platforms test-newest lint check docs site picture reports tested bench

run:
	@tools/setup run
	@tools/with-r --run "$(RSCRIPT)" inst/examples/first-model.R

# ONLY picks tests: files, folders or `-k WORDS` for pytest, and part of a file's name for R.
test: $(if $(ONLY),$(if $(wildcard tests/testthat/test-$(firstword $(ONLY))*),test-r,test-python),test-python test-r)

# What needs no wheels, R or root.
FAST := $(addprefix tests/python/,judge logs render reports scripts/test_reading.py envs/test_recipes.py envs/test_several_backends.py fixes/test_builds_off_pypi.py)
test-fast:
	@tools/setup fast
	JAXCHECK_FAST=1 $(TOOLS)/python -m pytest -q -n 2 $(or $(ONLY),$(FAST))

test-python:
	@tools/setup test
	tools/with-r $(TOOLS)/python -m pytest -q -n 2 $(ONLY)

test-r:
	@tools/setup test
	tools/with-r "$(RSCRIPT)" -e 'testthat::test_local(filter = commandArgs(TRUE), load_package = "installed", reporter = "check")' '$(or $(ONLY),.)'

# Real CUDA wheels under the simulated driver. Needs root or user namespaces.
test-cuda:
	$(WITH_RECENT_R) tools/setup cuda && tools/with-r $(TOOLS)/python -m pytest -q -n 2 -m cuda $(ONLY)

# Windows Python under Wine, Slurm, Lmod, tcsh, buildah and Apptainer. Needs root.
test-platforms:
	@tools/setup platforms
	tools/with-r $(TOOLS)/python -m pytest -q -n 2 -m platforms $(ONLY)

# The tests as they would be with today's releases from PyPI, in a cache of their own.
test-newest:
	JAXCHECK_AS_OF=newest JAXCHECK_CACHE=$(CACHE)/newest $(MAKE) test test-cuda

lint:
	@tools/setup lint
	$(TOOLS)/ruff check .
	$(TOOLS)/ruff format --check .
	$(TOOLS)/mypy
	PYTHONPATH=inst/python $(TOOLS)/lint-imports --no-cache
	tools/with-r "$(RSCRIPT)" -e 'found <- lintr::lint_dir(); print(found); quit(status = length(found) > 0)'

check:
	@tools/setup lint
	tools/with-r tools/check-r-package

docs:
	@tools/setup lint
	tools/with-r "$(RSCRIPT)" -e 'roxygen2::roxygenise(load_code = "source")'
	PYTHONPATH=inst/python $(TOOLS)/python tools/generate_docs.py

site:
	@tools/setup site
	tools/with-r tools/build-site

picture:
	@tools/setup picture
	tools/with-r "$(RSCRIPT)" tools/picture.R man/figures/report.png

reports:
	$(WITH_RECENT_R) tools/setup cuda && tools/with-r $(TOOLS)/python tests/python/record_reports.py

tested:
	@tools/setup test
	PYTHONPATH=inst/python $(TOOLS)/python tools/record_tested.py $(DAY)

bench:
	@$(WITH_RECENT_R) tools/setup cuda && tools/with-r $(TOOLS)/python bench/run.py $(ONLY)
