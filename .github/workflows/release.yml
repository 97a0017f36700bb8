# Publishes the image and the npm package of a tag. npm has to know this workflow as the package's trusted publisher,
# which it allows only for a package that exists. docs/development.md has the steps for the first release.
name: Release
on:
  push:
    tags: ['v*']
permissions:
  contents: read
jobs:
  ci:
    uses: ./.github/workflows/ci.yml
  release:
    needs: ci
    runs-on: ubuntu-latest
    permissions: { contents: read, packages: write, id-token: write }
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with: { node-version: 24 }
      - name: Name the image
        run: |
          version=$(node -p "require('./package.json').version")
          test "v$version" = "$GITHUB_REF_NAME" || { echo "The tag is not the package's version, $version." >&2; exit 1; }
          npm view "$(node -p "require('./package.json').name")" name || { echo 'Publish the package by hand once. See docs/development.md.' >&2; exit 1; }
          echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}:$version" >> "$GITHUB_ENV"
      - uses: docker/setup-buildx-action@v3
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - id: image
        uses: docker/build-push-action@v6
        with:
          context: .
          file: Containerfile
          platforms: linux/amd64,linux/arm64
          tags: ${{ env.IMAGE }}
          push: true
          sbom: true
          provenance: mode=max
      - run: npm ci
      - uses: sigstore/cosign-installer@v3
      # A scan of the image sees its system packages, but not the npm packages inside the bundle.
      - name: Sign the image, and attach the list of what the bundle is built from
        env:
          DIGEST: ${{ steps.image.outputs.digest }}
        run: |
          npm sbom --sbom-format cyclonedx > "$RUNNER_TEMP/sbom.json"
          cosign sign --yes --recursive "$IMAGE@$DIGEST"
          cosign attest --yes --type cyclonedx --predicate "$RUNNER_TEMP/sbom.json" "$IMAGE@$DIGEST"
      # Last, since a package must never be ahead of its image. Its provenance has to name this repository.
      - run: |
          npm pkg set "repository.url=git+$GITHUB_SERVER_URL/$GITHUB_REPOSITORY.git"
          npm publish --provenance --access public
