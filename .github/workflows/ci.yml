name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  quick:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        stages: [test install, lint, asan]
    steps:
      - run: apt-get update -qq && apt-get install -qq --no-install-recommends bzip2 ca-certificates git
      - uses: actions/checkout@v4
      - uses: ./.github/toolchain
      - run: .ci/run ${{ matrix.stages }}

  cuda:
    runs-on: ubuntu-latest
    container: nvidia/cuda:13.0.0-devel-ubuntu24.04
    timeout-minutes: 60
    steps:
      - run: apt-get update -qq && apt-get install -qq --no-install-recommends bzip2 ca-certificates git
      - uses: actions/checkout@v4
      - uses: ./.github/toolchain
      - run: CUDAHOSTCXX=/usr/bin/g++ .ci/run cuda

  slow:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        check: [subproject, libtorch, large, tsan, newest, aarch64]
    steps:
      - run: apt-get update -qq && apt-get install -qq --no-install-recommends bzip2 ca-certificates git
      - uses: actions/checkout@v4
      - uses: ./.github/toolchain
      - run: scripts/test-slow ${{ matrix.check }}
