# A tag such as v0.1.0 builds the command and the wheel for each platform, tries them, and attaches them to its release.
name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      matrix:
        # Each target is built on its own kind of machine, so what is built can be run.
        include:
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-24.04 }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-24.04-arm }
          - { target: aarch64-apple-darwin, runner: macos-15 }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
      MACOSX_DEPLOYMENT_TARGET: "11.0"
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false

      - uses: actions/setup-python@v6
        with:
          python-version: "3.15"

      - name: Check that the tag names this version
        run: |
          version=$(python -c 'import tomllib; print(tomllib.load(open("Cargo.toml", "rb"))["workspace"]["package"]["version"])')
          if [[ $GITHUB_REF_NAME != "v$version" ]]; then
            echo "::error::the tag is $GITHUB_REF_NAME, but Cargo.toml says $version"
            exit 1
          fi

      - name: Build the wheel, and on Linux the command
        uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          rust-toolchain: stable
          manylinux: "2_28"
          args: --release --out dist
          # In the wheel's container, so that the command needs no newer glibc than the wheel does.
          before-script-linux: cargo build --locked --release --package headrig-cli --target ${{ matrix.target }}

      - name: Build the command on macOS
        if: runner.os == 'macOS'
        run: cargo +stable build --locked --release --package headrig-cli --target "$TARGET"

      - name: Pack the command
        run: |
          name=headrig-$GITHUB_REF_NAME-$TARGET
          mkdir -p "$name/completions" "$name/licenses"
          cp "target/$TARGET/release/headrig" README.md LICENSE-* "$name"
          for license in crates/views/vendor/*/LICENSE; do
            cp "$license" "$name/licenses/$(basename "$(dirname "$license")")"
          done
          "$name/headrig" man >"$name/headrig.1"
          "$name/headrig" completions bash >"$name/completions/headrig.bash"
          "$name/headrig" completions zsh >"$name/completions/_headrig"
          "$name/headrig" completions fish >"$name/completions/headrig.fish"
          tar -czf "dist/$name.tar.gz" "$name"

      - name: Run both on the samples
        run: |
          mkdir unpacked
          tar -xzf dist/headrig-*.tar.gz -C unpacked
          scripts/check-install unpacked/*/headrig dist/headrig-*-abi3-*.whl

      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.target }}
          path: dist
          if-no-files-found: error

  release:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          path: assets
          merge-multiple: true

      - name: Attach the files to the release
        working-directory: assets
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum headrig-* >SHA256SUMS
          if gh release view "$GITHUB_REF_NAME" >/dev/null 2>&1; then
            gh release upload "$GITHUB_REF_NAME" --clobber headrig-* SHA256SUMS
          else
            gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes headrig-* SHA256SUMS
          fi
