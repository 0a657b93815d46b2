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
    - name: Get holdfast
      env:
        GH_TOKEN: ${{ github.token }}
      run: |
        gh release download --repo holdfast-gitops/holdfast --pattern '*_linux_amd64.tar.gz' --output - | tar -xz -C "$RUNNER_TEMP" holdfast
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
        git -c user.name="$GITHUB_ACTOR" -c user.email="$GITHUB_ACTOR@users.noreply.github.com" commit --all --message "Ship $IMAGE"
        git push
    - run: holdfast wait --revision "$(git rev-parse HEAD)" --healthy --clusters staging,production --unit "$APP" --secret-dir "$RUNNER_TEMP/reports" --timeout 3h
