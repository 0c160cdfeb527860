# A tag such as v1.2.3 gives a release with binaries and Lambda archives, and an image for both architectures.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  linux:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, architecture: x86_64 }
          - { runner: ubuntu-24.04-arm, architecture: arm64 }
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    env:
      ARCHITECTURE: ${{ matrix.architecture }}
    steps:
      - uses: actions/checkout@v4
      - name: Build the image, and try it
        run: |
          docker buildx build --file infra/Dockerfile --tag skelfleet --load .
          docker run --rm --workdir /tmp skelfleet demo
      - name: Package its binary
        run: |
          docker buildx build --file infra/Dockerfile --target binary --output binary .
          mkdir dist
          tar -czf "dist/skelfleet-linux-$ARCHITECTURE.tar.gz" LICENSE-* -C binary skelfleet
          infra/lambda/package.sh binary/skelfleet "dist/skelfleet-lambda-$ARCHITECTURE.zip"
      - name: Push the image
        env:
          TOKEN: ${{ github.token }}
        run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,}:$GITHUB_REF_NAME-$ARCHITECTURE
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker tag skelfleet "$image"
          docker push "$image"
      - uses: actions/upload-artifact@v4
        with:
          name: linux-${{ matrix.architecture }}
          path: dist

  macos:
    runs-on: macos-15
    steps:
      - uses: actions/checkout@v4
      - name: Build the binary, and try it
        run: |
          rustup toolchain install 1.95 --profile minimal
          cargo +1.95 run --release --locked -- demo
          mkdir dist
          tar -czf dist/skelfleet-macos-arm64.tar.gz LICENSE-* -C target/release skelfleet
      - uses: actions/upload-artifact@v4
        with:
          name: macos
          path: dist

  publish:
    needs: [linux, macos]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Join the images
        run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,}:$GITHUB_REF_NAME
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker buildx imagetools create --tag "$image" "$image-x86_64" "$image-arm64"
      - name: Release
        working-directory: dist
        run: |
          sha256sum skelfleet-* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes ./*
