name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  check:
    uses: ./.github/workflows/ci.yml

  archive:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    # A binary runs only where the C library is no older than that of its build.
    container: rust:1.96-bookworm
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: xtask/package dist
      - name: Run the archive away from the checkout
        run: |
          folder=$(mktemp -d)
          tar -xf dist/*.tar.gz --strip-components=1 -C "$folder"
          cd "$folder"
          test "$(bin/orchestrate --version)" = "orchestrate ${GITHUB_REF_NAME#v}"
          bin/orchestrate apply --simulate share/doc/orchestrate/examples/parks
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist/*.tar.gz

  publish:
    needs: [check, archive]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Take the notes from the changelog
        run: |
          awk -v version="${GITHUB_REF_NAME#v}" '/^## / { is_own = $2 == version; next } is_own' CHANGELOG.md >notes.md
          test -s notes.md
      - run: sha256sum -- *.tar.gz >SHA256SUMS
        working-directory: dist
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file notes.md dist/*
        env:
          GH_TOKEN: ${{ github.token }}
