# Publishes the image and the chart to GitHub's registry when a version is tagged.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - name: Check that the tag is the package's version
        run: test "$GITHUB_REF_NAME" = "v$(node -p 'require("./package.json").version')"
      - run: npm ci
      - run: npm test

  publish:
    needs: test
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Name the image and the chart
        run: |
          {
            echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}"
            echo "CHARTS=oci://ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/charts"
            echo "VERSION=${GITHUB_REF_NAME#v}"
          } >> "$GITHUB_ENV"
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - uses: azure/setup-helm@v4
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ secrets.GITHUB_TOKEN }}
      - name: Build the image, and see it triage an incident
        run: |
          docker buildx build -f deploy/Dockerfile --load -t trial .
          docker run --rm -e AGENT_HOST=127.0.0.1 -e AGENT_MODEL_PROVIDER=none trial run INC-002
      - name: Publish the image
        run: >
          docker buildx build -f deploy/Dockerfile --platform linux/amd64,linux/arm64 --push -t "$IMAGE:$VERSION"
          --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
      - name: Publish the chart, with that image as its default
        run: |
          sed -i -e '/No image is published/d' -e "s|^  repository: .*|  repository: $IMAGE|" deploy/chart/values.yaml
          helm package deploy/chart
          helm push "triage-graph-$VERSION.tgz" "$CHARTS"
