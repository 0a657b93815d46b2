#!/usr/bin/env bash
# Links the named programs into .tools/bin, installing them at pinned versions.
#
# A program that you point to comes first: KUBE_APISERVER=/path/to/kube-apiserver,
# and likewise ETCD, KUBECTL and so on. Otherwise it comes from conda-forge if
# micromamba is on PATH, and else from its makers' release, checked against the
# checksum that they publish. etcd and the OCI registry are built from their Go
# modules, since the packaged builds are too old or missing. holdfast-COMMIT is a
# release, built from this repository's own history.
#
# With --newest first, the control plane and kubectl are built from the module in
# tools/kubernetes. That takes minutes with a cold cache, and nobody packages it yet.
set -euo pipefail

newest=false
if [ "${1:-}" = --newest ]; then newest=true; shift; fi

kubernetes=1.34.3
kustomize=5.8.1
helm=4.2.0
sops=3.13.1
cosign=3.0.4
cosign2=2.6.0
prometheus=2.34.0
gitea=1.25.5
golangci_lint=2.12.2

# Set these to download from a mirror.
kubernetes_releases=${KUBERNETES_RELEASES:-https://dl.k8s.io/release}
helm_releases=${HELM_RELEASES:-https://get.helm.sh}
github=${GITHUB_RELEASES:-https://github.com}

root=$(cd "$(dirname "$0")/.." && pwd)
tools=$root/.tools
platform_os=$(go env GOHOSTOS)
platform_arch=$(go env GOHOSTARCH)

die() { echo "tools: $*" >&2; exit 1; }
get() { curl --fail --silent --show-error --location --retry 3 "$@"; }
sha256() { if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi <"$1" | cut -d' ' -f1; }

# download URL CHECKSUMS FILE: CHECKSUMS holds one bare hash, or "hash name" lines.
download() {
  local want
  want=$(get "$2" | awk -v name="${1##*/}" 'NF == 1 || $2 == name { print $1 }') || die "cannot download $2"
  get --output "$3.part" "$1" || die "cannot download $1"
  [ -n "$want" ] && [ "$(sha256 "$3.part")" = "$want" ] || die "$1 does not match its published checksum"
  mv "$3.part" "$3"
}

# from_makers PROGRAM DIR
from_makers() {
  local base archive
  case $1 in
    kustomize)
      base=$github/kubernetes-sigs/kustomize/releases/download/kustomize%2Fv$kustomize
      download "$base/kustomize_v${kustomize}_${platform_os}_$platform_arch.tar.gz" "$base/checksums.txt" "$2/archive"
      tar -xzf "$2/archive" -C "$2" kustomize ;;
    helm)
      base=$helm_releases/helm-v$helm-$platform_os-$platform_arch.tar.gz
      download "$base" "$base.sha256sum" "$2/archive"
      tar -xzf "$2/archive" -C "$2" --strip-components 1 "$platform_os-$platform_arch/helm" ;;
    sops)
      base=$github/getsops/sops/releases/download/v$sops/sops-v$sops
      download "$base.$platform_os.$platform_arch" "$base.checksums.txt" "$2/sops" ;;
    cosign | cosign2)
      base=$github/sigstore/cosign/releases/download/v${!1}
      download "$base/cosign-$platform_os-$platform_arch" "$base/cosign_checksums.txt" "$2/cosign"
      set -- cosign "$2" ;;
    prometheus)
      base=$github/prometheus/prometheus/releases/download/v$prometheus
      archive=prometheus-$prometheus.$platform_os-$platform_arch
      download "$base/$archive.tar.gz" "$base/sha256sums.txt" "$2/archive"
      tar -xzf "$2/archive" -C "$2" --strip-components 1 "$archive/prometheus" ;;
    gitea)
      base=$github/go-gitea/gitea/releases/download/v$gitea/gitea-$gitea-$platform_os-$platform_arch
      download "$base" "$base.sha256" "$2/gitea" ;;
    golangci-lint)
      base=$github/golangci/golangci-lint/releases/download/v$golangci_lint
      archive=golangci-lint-$golangci_lint-$platform_os-$platform_arch
      download "$base/$archive.tar.gz" "$base/golangci-lint-$golangci_lint-checksums.txt" "$2/archive"
      tar -xzf "$2/archive" -C "$2" --strip-components 1 "$archive/golangci-lint" ;;
    *)
      [ "$platform_os" = linux ] || [ "$1" = kubectl ] ||
        die "Kubernetes releases $1 for Linux only; install micromamba, or set $(variable "$1")"
      base=$kubernetes_releases/v$kubernetes/bin/$platform_os/$platform_arch/$1
      download "$base" "$base.sha256" "$2/$1" ;;
  esac
  rm -f "$2/archive"
  chmod +x "$2/$1"
}

# build_release COMMIT DIR leaves that commit's source in DIR, with its binary.
build_release() {
  echo "tools: building Holdfast $1" >&2
  git -C "$root" cat-file -e "$1^{commit}" || die "this clone lacks the commit $1; run git fetch --unshallow"
  mkdir -p "$2/source"
  git -C "$root" archive "$1" | tar -x -C "$2/source"
  CGO_ENABLED=0 go build -C "$2/source" -trimpath -buildvcs=false -tags=disable_grpc_modules -o ../holdfast ./cmd/holdfast
  rm -r "$2/source"
}

# build_kubernetes PROGRAM sets path. Without the stamp a server takes itself for version 0.
build_kubernetes() {
  local version
  version=$(go list -C "$root/tools/kubernetes" -m -f '{{.Version}}' k8s.io/kubernetes)
  path=$tools/kubernetes-$version/$1
  [ ! -x "$path" ] || return 0
  echo "tools: building $1 $version" >&2
  CGO_ENABLED=0 go build -C "$root/tools/kubernetes" -trimpath -buildvcs=false -o "$path" \
    -ldflags "-s -w -X k8s.io/component-base/version.gitVersion=$version" "k8s.io/kubernetes/cmd/$1"
}

variable() { echo "$1" | tr 'a-z-' 'A-Z_'; }

# locate PROGRAM sets path to it, and installs it first if need be.
locate() {
  local name package dir
  name=$(variable "$1")
  if [ -n "${!name:-}" ]; then
    path=$(command -v "${!name}") && [ -x "$path" ] || die "$name is ${!name}, which is not a program"
    path=$(cd "$(dirname "$path")" && pwd)/${path##*/}
    return
  fi
  if $newest && [[ $1 == kube* ]]; then
    build_kubernetes "$1"
    return
  fi
  case $1 in
    holdfast-*)
      path=$tools/$1/holdfast
      [ -x "$path" ] || build_release "${1#holdfast-}" "$tools/$1"
      return ;;
    etcd | registry)
      package=.
      [ "$1" != etcd ] || package=go.etcd.io/etcd/server/v3
      path=$tools/$1-$(sha256 "$root/tools/$1/go.sum" | cut -c1-12)/$1
      [ -x "$path" ] || { echo "tools: building $1" >&2; go build -C "$root/tools/$1" -o "$path" "$package"; }
      return ;;
    kube-apiserver | kube-controller-manager | kube-scheduler | kubelet) package=kubernetes-server=$kubernetes ;;
    kubectl) package=kubernetes-client=$kubernetes ;;
    kustomize) package=kustomize=$kustomize ;;
    helm) package=kubernetes-helm=$helm ;;
    sops) package=go-sops=$sops ;;
    cosign | cosign2) package=cosign=${!1} ;;
    prometheus) package=prometheus=$prometheus ;;
    gitea) package=gitea=$gitea ;;
    golangci-lint) package=golangci-lint=$golangci_lint ;;
    *) die "$1 is not a program that this script knows" ;;
  esac
  dir=$tools/${package/=/-}
  path=$dir/bin/${1%2}
  [ ! -x "$path" ] || return 0
  echo "tools: installing $1 ${package#*=}" >&2
  if command -v micromamba >/dev/null; then
    rm -rf "$dir"
    micromamba create --quiet --yes --prefix "$dir" --override-channels --channel conda-forge "$package" >&2
  else
    mkdir -p "$dir/bin"
    from_makers "$1" "$dir/bin"
  fi
}

command -v git >/dev/null || die "git is needed, and is not on PATH"
mkdir -p "$tools/bin"
for program in "$@"; do
  locate "$program"
  [ "$path" = "$tools/bin/$program" ] || ln -sf "$path" "$tools/bin/$program"
done
