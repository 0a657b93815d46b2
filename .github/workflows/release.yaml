# A tag such as v1.2.3 publishes the image and the archives. The repository needs
# the variable IMAGE_REPOSITORY, and the secrets REGISTRY_USERNAME and REGISTRY_PASSWORD.
name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: write
jobs:
  release:
    runs-on: ubuntu-24.04
    env:
      VERSION: ${{ github.ref_name }}
      IMAGE: ${{ vars.IMAGE_REPOSITORY }}:${{ github.ref_name }}
    steps:
    - uses: actions/checkout@v4
      with:
        fetch-depth: 0
        persist-credentials: false
    - uses: actions/setup-go@v5
      with:
        go-version: "1.26"
    - name: Let tests make their own network namespaces
      run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
    - run: make test
    - run: make dist
    - name: Publish the image
      env:
        REGISTRY_USERNAME: ${{ secrets.REGISTRY_USERNAME }}
        REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
      run: |
        printenv REGISTRY_PASSWORD | docker login --username "$REGISTRY_USERNAME" --password-stdin "${IMAGE%%/*}"
        docker buildx create --use
        docker buildx build --platform linux/amd64,linux/arm64 --build-arg VERSION="$VERSION" --tag "$IMAGE" --push .
    - name: Publish the archives
      env:
        GH_TOKEN: ${{ github.token }}
      run: gh release create "$VERSION" --verify-tag --generate-notes dist/*
