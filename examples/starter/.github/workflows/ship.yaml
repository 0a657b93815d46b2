# Commits an image's tag, and waits until production runs it. The pipeline that has built the image starts this with:
#   gh workflow run ship --repo OWNER/PLATFORM --field app=shop --field image=REGISTRY/shop:TAG
name: ship
on:
  workflow_dispatch:
    inputs:
      app: {description: The folder below apps, required: true}
      image: {description: The image with its tag, required: true}
permissions:
  contents: write
jobs:
  ship:
    runs-on: ubuntu-24.04
    env:
      APP: ${{ inputs.app }}
      IMAGE: ${{ inputs.image }}
      HOLDFAST_FLEET_URL: ${{ vars.REPORTS_URL }}
    steps:
    - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
      with:
        ref: ${{ github.ref }}
    - name: Get holdfast
      env:
        GH_TOKEN: ${{ github.token }}
        VERSION: ${{ vars.HOLDFAST_VERSION }}
        SHA256: ${{ vars.HOLDFAST_SHA256 }}
      run: |
        gh release download "$VERSION" --repo holdfast-gitops/holdfast --pattern '*_linux_amd64.tar.gz' --output "$RUNNER_TEMP/holdfast.tar.gz"
        sha256sum --check <<<"$SHA256  $RUNNER_TEMP/holdfast.tar.gz"
        tar -xzf "$RUNNER_TEMP/holdfast.tar.gz" -C "$RUNNER_TEMP" holdfast
        echo "$RUNNER_TEMP" >>"$GITHUB_PATH"
    - name: Get the key that reads the reports
      env:
        KEY: ${{ secrets.REPORTS_KEY }}
        KNOWN_HOSTS: ${{ vars.REPORTS_KNOWN_HOSTS }}
      run: |
        mkdir "$RUNNER_TEMP/reports"
        printenv KEY >"$RUNNER_TEMP/reports/identity"
        printenv KNOWN_HOSTS >"$RUNNER_TEMP/reports/known_hosts"
    - name: Commit the tag
      run: |
        (cd "apps/$APP/base" && kustomize edit set image "$IMAGE")
        # kustomize takes an image that no container has, and changes nothing.
        kustomize build "apps/$APP/base" | grep --fixed-strings -- "image: $IMAGE" || { echo "no container of $APP has an image of that name"; exit 1; }
        git config user.name "$GITHUB_ACTOR"
        git config user.email "$GITHUB_ACTOR@users.noreply.github.com"
        git diff --quiet || git commit --all --message "Ship $IMAGE"
        # Another app may be shipped at the same time.
        for _ in 1 2 3 4 5; do git pull --rebase && git push && exit; done
        exit 1
    - run: holdfast wait --revision "$(git rev-parse HEAD)" --healthy --clusters staging,production --unit "$APP" --secret-dir "$RUNNER_TEMP/reports" --timeout 3h
