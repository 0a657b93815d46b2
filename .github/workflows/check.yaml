name: check
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}
jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        target: [lint, test, vulncheck]
    steps:
    - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
      with:
        # The upgrade tests build the releases from the history.
        fetch-depth: 0
        persist-credentials: false
    - uses: actions/setup-go@d35c59abb061a4a6fb18e82ac0862c26744d6ab5 # v5.5.0
      with:
        go-version: "1.26"
    - name: Let tests make their own network namespaces
      if: matrix.target == 'test'
      run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
    - run: make ${{ matrix.target }}
