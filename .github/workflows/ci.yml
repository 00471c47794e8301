name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: '0 3 * * 0'

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 300
    steps:
      - uses: actions/checkout@v4
        with:
          # The API check reads the release's commit.
          fetch-depth: 0
      - name: Make room for the two ROCm roots
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet /opt/ghc
      - name: Let bubblewrap and mmdebstrap make user namespaces
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Install the Rust whose rustfmt and clippy the code is held to
        run: rustup toolchain install 1.95 --profile default && rustup default 1.95
      - name: Install the oldest Rust that the crates support
        run: rustup toolchain install 1.88 --profile minimal
      - run: .ci/run
      - run: .ci/sweeps
        if: github.event_name == 'schedule'
