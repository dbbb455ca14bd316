name: Release

# A tag builds, tests and publishes. A manual run only builds and tests.
on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  DENO_VERSION: 2.9.6
  NO_COLOR: "1"

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - name: Compare the tag with the version in deno.json
        if: github.event_name == 'push'
        run: |
          version=$(jq -r .version deno.json)
          if [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "::error::The tag is $GITHUB_REF_NAME, but deno.json has $version."
            exit 1
          fi
      # The sandbox for scripts needs user namespaces, which Ubuntu restricts.
      - run: sudo sysctl -e -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run

  # The sandbox, set up on each system as the manual and `doctor` say.
  sandbox:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, macos-latest]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    env:
      EFFECTOR_TEST_NO_SKIP: "1"
    steps:
      - uses: actions/checkout@v4
      - uses: denoland/setup-deno@v2
        with:
          deno-version: ${{ env.DENO_VERSION }}
      - name: Install bubblewrap, with Ubuntu's own profile for it
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update -q
          sudo apt-get install -q -y bubblewrap apparmor-profiles
          sudo ln -s /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/
          sudo systemctl reload apparmor
      - run: deno run -A main.ts doctor --scripts=any
      - run: deno test -A --no-check tests/e2e/scripts_test.ts

  # Each binary is built where it can run, so that each one is tested.
  binary:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-latest, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: macos-latest, target: aarch64-apple-darwin }
          - runner: windows-latest
            target: x86_64-pc-windows-msvc
            suffix: .exe
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    env:
      TARGET: ${{ matrix.target }}
      BINARY: dist/effector-serve-${{ matrix.target }}${{ matrix.suffix }}
    steps:
      - uses: actions/checkout@v4
      - uses: denoland/setup-deno@v2
        with:
          deno-version: ${{ env.DENO_VERSION }}
      - run: deno install --frozen
      - run: deno task compile --target "$TARGET" --output "$BINARY"
      - name: Install the sandbox for scripts, and let no test of it be skipped
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update -q
          sudo apt-get install -q -y bubblewrap util-linux
          sudo sysctl -e -w kernel.apparmor_restrict_unprivileged_userns=0
          echo EFFECTOR_TEST_NO_SKIP=1 >> "$GITHUB_ENV"
      - name: Run the end-to-end tests against the binary
        env:
          EFFECTOR_SERVE_COMMAND: ${{ github.workspace }}/${{ env.BINARY }}
        run: deno test -A --no-check --parallel tests/e2e
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: ${{ env.BINARY }}
          if-no-files-found: error

  jsr:
    if: github.event_name == 'push'
    needs: [check, sandbox, binary]
    runs-on: ubuntu-latest
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@v4
      - uses: denoland/setup-deno@v2
        with:
          deno-version: ${{ env.DENO_VERSION }}
      - run: deno publish

  release:
    if: github.event_name == 'push'
    needs: [check, sandbox, binary]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum effector-serve-* > SHA256SUMS
      - name: Attach the binaries and their checksums to a release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes effector-serve-* SHA256SUMS
