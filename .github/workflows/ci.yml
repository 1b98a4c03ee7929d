name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    # Debian, as root, which is what .ci/run installs its browser on.
    container: rust:1.96-trixie
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: rustup component add clippy rustfmt
      - uses: actions/cache@v4
        with:
          path: ~/.cache/orchestrate-dev/build
          key: build-1.96-${{ hashFiles('Cargo.lock') }}
          restore-keys: build-1.96-
      - run: .ci/run
        env:
          CARGO_INCREMENTAL: "0"
