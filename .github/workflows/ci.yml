name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-22.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - name: Make room for the toolchains and torch
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
      - run: .ci/run
