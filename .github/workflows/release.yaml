# A tag such as v1.2.3 publishes the image, the chart and the archives, all signed with this workflow's own identity.
name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-24.04
    steps:
    - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
      with:
        fetch-depth: 0
        persist-credentials: false
    - uses: actions/setup-go@d35c59abb061a4a6fb18e82ac0862c26744d6ab5 # v5.5.0
      with:
        go-version: "1.26"
    - name: Let tests make their own network namespaces
      run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
    - run: make test
  publish:
    needs: test
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      id-token: write
      packages: write
    defaults:
      run:
        shell: bash
    env:
      VERSION: ${{ github.ref_name }}
    steps:
    - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
      with:
        persist-credentials: false
    - uses: actions/setup-go@d35c59abb061a4a6fb18e82ac0862c26744d6ab5 # v5.5.0
      with:
        go-version: "1.26"
        cache: false
    - name: Get the tools, and name the image
      run: |
        hack/tools.sh cosign helm
        echo "$PWD/.tools/bin" >>"$GITHUB_PATH"
        echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}:$VERSION" >>"$GITHUB_ENV"
    - run: make dist
    - name: Publish and sign the image and the chart
      env:
        GH_TOKEN: ${{ github.token }}
      run: |
        printenv GH_TOKEN | cosign login ghcr.io --username "$GITHUB_ACTOR" --password-stdin
        printenv GH_TOKEN | helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin
        pushed=$(make --silent image)
        cosign sign --yes "$pushed"
        charts=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/charts
        digest=$(helm push dist/holdfast-*.tgz "oci://$charts" 2>&1 | sed -n 's/^Digest: //p')
        cosign sign --yes "$charts/holdfast@$digest"
    - name: Sign the checksums, and publish the archives
      env:
        GH_TOKEN: ${{ github.token }}
      run: |
        cosign sign-blob --yes --bundle dist/checksums.txt.sigstore.json dist/checksums.txt
        gh release create "$VERSION" --verify-tag --generate-notes dist/*
