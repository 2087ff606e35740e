name: Release

on:
  push:
    tags: ["v*"]

permissions: {}

concurrency: release

jobs:
  binaries:
    name: Binary and wheel for ${{ matrix.target }}
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: macos-15, target: x86_64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
    env:
      RUSTUP_TOOLCHAIN: "1.95"
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - run: scripts/release/version "$GITHUB_REF_NAME"
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET"
      - run: scripts/release/binary "$TARGET"
      - uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
        with:
          name: ${{ matrix.target }}
          path: dist
          if-no-files-found: error

  publish:
    name: Image, chart and release page
    needs: binaries
    runs-on: ubuntu-24.04
    permissions:
      contents: write # Makes the release page.
      packages: write # Pushes the image and the chart.
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          path: dist
          merge-multiple: true
      - run: scripts/release/chart
      - run: scripts/release/checksums
      - run: scripts/release/image localhost/avp
      - name: Push
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          owner=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}
          version=$(scripts/release/version)
          printenv GH_TOKEN | buildah login --username "$GITHUB_ACTOR" --password-stdin ghcr.io
          printenv GH_TOKEN | .tools/bin/helm registry login --username "$GITHUB_ACTOR" --password-stdin ghcr.io
          buildah manifest push --all localhost/avp "docker://$owner/avp:$version"
          .tools/bin/helm push "dist/avp-$version.tgz" "oci://$owner/charts"
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/*

  wheels:
    name: Wheels to PyPI
    needs: publish
    runs-on: ubuntu-24.04
    environment: pypi
    permissions:
      id-token: write # PyPI trusts this workflow, so no password is stored.
    steps:
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          path: dist
          merge-multiple: true
      - run: rm dist/*.tar.gz
      - uses: pypa/gh-action-pypi-publish@ed0c53931b1dc9bd32cbe73a98c7f6766f8a527e # v1.13.0
