name: CI

on:
  push:
    branches: [main]
    tags: ['v*']
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    # The tests unpack Debian's packages. Without --init, nothing reaps orphans.
    container: &debian
      image: rust:1-bookworm
      options: --init
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          # make test-compat builds the earlier releases, which mk/compat.mk lists, from the history.
          fetch-depth: 0
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run

  # The other suites need Linux's /proc or its loader.
  macos:
    runs-on: macos-15
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: brew install go php pkgconf redis
      - run: make demo
      - run: make dist
      - run: cargo test --locked --features cli --lib --test locks
      - run: 'cargo test --locked --features cli --test command run::'

  packages:
    if: github.ref_type == 'tag'
    needs: [linux, macos]
    runs-on: ubuntu-24.04
    container: *debian
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - name: Check that the tag names this version
        run: grep -qxF "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - run: make dist-all
      - run: make test-packages
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist

  release:
    needs: packages
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist
      - run: gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
