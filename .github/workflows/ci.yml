name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  nox:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.12", "3.13"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      # The tests fetch PostgreSQL with pgvector through micromamba.
      - uses: mamba-org/setup-micromamba@v2
      # The runner's image has Chromium, for the browser tests.
      - run: sudo apt-get update && sudo apt-get install -y pgbouncer
      - run: pip install nox uv
      - run: nox -s tests
      - if: matrix.python == '3.11'
        run: nox -s lint types packaging quickstart lowest
