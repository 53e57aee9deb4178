name: check

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  package:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: r-lib/actions/setup-pandoc@v2
      - uses: r-lib/actions/setup-r@v2
        with:
          use-public-rspm: true
      - uses: r-lib/actions/setup-r-dependencies@v2
        with:
          extra-packages: any::rcmdcheck, local::.
      - uses: r-lib/actions/check-r-package@v2
        env:
          CI: "false" # the tests that need `make test`'s environments skip here
      - name: Diagnose a real CPU JAX
        run: |
          python -m pip install . jax
          jaxcheck --expect cpu
          RETICULATE_PYTHON=$(python -c "import sys; print(sys.executable)") \
            Rscript -e 'jaxcheck::diagnose(expect = "cpu", error_on = "error")'

  tests:
    runs-on: ubuntu-latest
    container:
      image: debian:bookworm
      options: --privileged # the simulated driver needs a mount namespace
    steps:
      - run: apt-get update && apt-get install -y git make
      - uses: actions/checkout@v4
      - run: .ci/run hosted
