#!/usr/bin/env bash
# dist.sh VERSION LDFLAGS OS/ARCH... writes a release's archives and their checksums to dist/.
set -euo pipefail
cd "$(dirname "$0")/.."
version=$1 stamp=$2
shift 2

rm -rf dist
mkdir -p dist/files
cp LICENSE README.md dist/files
ln -s holdfast dist/files/kubectl-holdfast
for platform in "$@"; do
  GOOS=${platform%/*} GOARCH=${platform#*/} CGO_ENABLED=0 go build -trimpath -tags=disable_grpc_modules -ldflags "-s -w $stamp" -o dist/files/holdfast ./cmd/holdfast
  tar -czf "dist/holdfast_${version}_${platform/\//_}.tar.gz" -C dist/files holdfast kubectl-holdfast LICENSE README.md
done
rm -r dist/files
cd dist
if command -v sha256sum >/dev/null; then sha256sum -- *.tar.gz; else shasum -a 256 -- *.tar.gz; fi >checksums.txt
