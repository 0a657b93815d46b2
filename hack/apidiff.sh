#!/usr/bin/env bash
# Fails if the exported Go API would break a program written against the release.
set -euo pipefail
cd "$(dirname "$0")/.."

apidiff=$PWD/.tools/bin/apidiff
release=$(dirname "$(readlink .tools/bin/holdfast-released)")
module=$(go list -m)
exports=$(mktemp -d)
trap 'rm -r "$exports"' EXIT

# These match the binary's flags, so that its compiled packages are used again.
export CGO_ENABLED=0 GOFLAGS='-trimpath -buildvcs=false -tags=disable_grpc_modules'
(cd "$release" && "$apidiff" -m -w "$exports/released" "$module")
"$apidiff" -m -w "$exports/current" "$module"

# apidiff exits with 0 whatever it finds.
breaks=$("$apidiff" -m -incompatible "$exports/released" "$exports/current" 2> >(grep -v '^Ignoring internal package' >&2))
if [ -n "$breaks" ]; then
  printf 'apidiff: these changes break the released API:\n%s\n' "$breaks" >&2
  exit 1
fi
