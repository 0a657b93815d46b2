# Checks a pull request, and keeps one comment up to date with what it changes. It needs no cluster's credentials: each answers through the reports' repository.
name: review
on: pull_request
permissions:
  contents: read
  pull-requests: write
concurrency:
  group: review-${{ github.ref }}
  cancel-in-progress: true
jobs:
  review:
    runs-on: ubuntu-24.04
    steps:
    - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
      with:
        ref: ${{ github.event.pull_request.head.sha }}
        fetch-depth: 0
        persist-credentials: false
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
    - run: holdfast check -o github
    - name: Comment
      if: github.event.pull_request.head.repo.full_name == github.repository
      env:
        GH_TOKEN: ${{ github.token }}
        BASE: origin/${{ github.base_ref }}
        NUMBER: ${{ github.event.number }}
        HOLDFAST_FLEET_URL: ${{ vars.REPORTS_URL }}
        KEY: ${{ secrets.REPORTS_KEY }}
        KNOWN_HOSTS: ${{ vars.REPORTS_KNOWN_HOSTS }}
      run: |
        mkdir "$RUNNER_TEMP/reports"
        printenv KEY >"$RUNNER_TEMP/reports/identity"
        printenv KNOWN_HOSTS >"$RUNNER_TEMP/reports/known_hosts"
        # The exit code 1 stands for differences, or for a cluster without a clear answer. The comment says which, and a person decides.
        holdfast diff --against "$BASE" --clusters '*' --secret-dir "$RUNNER_TEMP/reports" -o markdown >"$RUNNER_TEMP/review.md" || test $? = 1
        gh pr comment "$NUMBER" --body-file "$RUNNER_TEMP/review.md" --edit-last --create-if-none
