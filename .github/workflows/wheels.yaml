name: Wheels

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: full-linux-x86-64, package: ., runner: ubuntu-24.04 }
          - { name: lite-linux-x86-64, package: lite, runner: ubuntu-24.04 }
          - { name: lite-linux-arm64, package: lite, runner: ubuntu-24.04-arm }
          - { name: lite-macos-arm64, package: lite, runner: macos-26 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: pypa/cibuildwheel@v3.1.4
        with:
          package-dir: ${{ matrix.package }}
        env:
          # The engine uses Python's stable ABI, so one wheel serves every later Python.
          CIBW_BUILD: cp311-manylinux_x86_64 cp311-manylinux_aarch64 cp311-macosx_arm64
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.name }}
          path: wheelhouse/*.whl
