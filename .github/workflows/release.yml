# Tests on each system, and builds its `train` binary and its wheel. A tag also gets a draft release with them.
name: Release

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
          - { system: ubuntu-22.04, name: linux-x86_64 }
          - { system: ubuntu-22.04-arm, name: linux-aarch64 }
          - { system: macos-14, name: macos-aarch64 }
          - { system: windows-2022, name: windows-x86_64 }
    runs-on: ${{ matrix.system }}
    defaults:
      run:
        shell: bash
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: rustup toolchain install 1.95.0 --profile minimal && rustup default 1.95.0

      # With `CI` set, the tests would insist on a GPU, which these machines do not have.
      - name: Test
        run: env -u CI cargo test --release --locked
      - name: Build the binary
        run: |
          cargo build --release --locked --package fdual-train
          mkdir dist
          cp LICENSE-* target/release
          cd target/release
          tar -czf ../../dist/fdual-${{ matrix.name }}.tar.gz LICENSE-* train${{ runner.os == 'Windows' && '.exe' || '' }}
      - name: Build the wheel
        run: pip install 'maturin>=1.9.4,<2' && maturin build --release --out dist
      - name: Train from the wheel
        run: pip install dist/*.whl && fdual Pendulum-v1 --device cpu --out "$RUNNER_TEMP/run"

      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.name }}
          path: dist

  draft:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-22.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" ./* --draft --repo "$GITHUB_REPOSITORY"
        env:
          GH_TOKEN: ${{ github.token }}
