#!/usr/bin/env bash
# dist.sh VERSION IMAGE LDFLAGS OS/ARCH... writes a release's archives, their SBOMs, its chart and the checksums to dist/.
set -euo pipefail
cd "$(dirname "$0")/.."
version=$1 image=$2 stamp=$3
shift 3

rm -rf dist
mkdir -p dist/files
cp LICENSE README.md dist/files
ln -s holdfast dist/files/kubectl-holdfast
GOBIN=$PWD/.tools/bin go install github.com/CycloneDX/cyclonedx-gomod/cmd/cyclonedx-gomod@v1.10.0
for platform in "$@"; do
  GOOS=${platform%/*} GOARCH=${platform#*/} CGO_ENABLED=0 go build -trimpath -tags=disable_grpc_modules -ldflags "-s -w $stamp" -o dist/files/holdfast ./cmd/holdfast
  tar -czf "dist/holdfast_${version}_${platform/\//_}.tar.gz" -C dist/files holdfast kubectl-holdfast LICENSE README.md
  .tools/bin/cyclonedx-gomod bin -json -std -version "$version" -output "dist/holdfast_${version}_${platform/\//_}.cdx.json" dist/files/holdfast
done

cp -R deploy/chart dist/files/chart
if [ -n "$image" ]; then
  sed "s|^  repository: \"\"|  repository: \"${image%:*}\"|; s|^  tag: \"\"|  tag: \"${image##*:}\"|" deploy/chart/values.yaml >dist/files/chart/values.yaml
fi
# A chart needs a semantic version, which a build between tags may lack.
chart_version=${version#v}
[[ $chart_version =~ ^[0-9]+\.[0-9]+\.[0-9]+ ]] || chart_version=0.0.0-g$version
.tools/bin/helm package dist/files/chart --version "$chart_version" --app-version "$version" --destination dist
rm -r dist/files
cd dist
if command -v sha256sum >/dev/null; then sha256sum -- holdfast*; else shasum -a 256 -- holdfast*; fi >checksums.txt
