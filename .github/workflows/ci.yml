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
  test:
    runs-on: ubuntu-22.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - name: Make room for the toolchains and torch
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
      - name: Cache Bazel, the toolchains and the compiled objects
        uses: actions/cache@v4
        with:
          # torch is left out: its CUDA build alone would fill most of a repository's cache.
          path: |
            ~/.cache/tensorwrench-build/bazel-*
            ~/.cache/tensorwrench-build/rattler-*
            ~/.cache/tensorwrench-build/out/*/external/*+locked+cc*
            ~/.cache/tensorwrench-build/out/*/external/*+locked+cuda*
            ~/.cache/tensorwrench-build/out/*/external/*+locked+py*
            ~/.cache/tensorwrench-build/out/*/external/*+locked+qemu*
            ~/.cache/tensorwrench-build/out/*/external/*+locked+xsimd*
            ~/.cache/tensorwrench-objects
          key: build-${{ hashFiles('third_party/**') }}-${{ hashFiles('packages/*/csrc/**', 'tools/rules/**') }}
          restore-keys: build-${{ hashFiles('third_party/**') }}-
      - run: echo "common --disk_cache=~/.cache/tensorwrench-objects --experimental_disk_cache_gc_max_size=1G" > user.bazelrc
      - run: .ci/run
      - run: tools/bazel run //:dist -- dist
      - uses: actions/upload-artifact@v4
        with:
          name: wheels
          path: dist

  # The wheels that the job above built, installed as a user installs them. macOS and Windows get those without kernels.
  wheels:
    needs: test
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: macos-14, python: "3.13", torch: torch }
          - { os: windows-2022, python: "3.13", torch: torch }
          - { os: ubuntu-22.04, python: "3.11", torch: "torch==2.6.*" }
          - { os: ubuntu-22.04, python: "3.14", torch: torch }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    env:
      TORCH: ${{ matrix.torch }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/download-artifact@v4
        with:
          name: wheels
          path: dist
      - run: pip install "$TORCH" pytest hypothesis torchwrench==0.9.2
      - run: python dist/install.py 'tensorwrench[all]'
      - name: Check the kernels, or the fallback where there are none
        run: |
          if [[ $RUNNER_OS != Linux ]]; then export TENSORWRENCH_BACKEND=pytorch; fi
          tensorwrench selftest
      - name: Run the examples
        run: python -m pytest -q README.md packages/*/README.md
      - name: Test each package in a process of its own
        run: |
          areas=(core types nn-functional serialization hub data)
          if [[ $RUNNER_OS == Linux ]]; then areas=(packages/*/); fi
          status=0
          for area in "${areas[@]}"; do
            tests=packages/$(basename "$area")/tests
            if [[ -d $tests ]]; then python -m pytest -q "$tests" || status=1; fi
          done
          exit $status

  outside:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-22.04
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v4
      - name: Make room for the toolchains and torch
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
      - run: tools/bazel run //tests:outside
