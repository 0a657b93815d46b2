#!/usr/bin/env bash
# Builds the image from the Dockerfile, and tests it on a real node. The node has
# network, mount and process namespaces of its own, and ends with the test.
#
# BUILDER names a Go image to build in. Without it, one is made from the local toolchain.
set -euo pipefail
cd "$(dirname "$0")/.."

die() { echo "e2e-node: $*" >&2; exit 1; }

if [ "${1:-}" = inside ]; then
  ip link set lo up
  ip address add 10.96.0.1/32 dev lo
  for dir in /run /var/lib /var/log; do mount -t tmpfs none "$dir"; done
  mount --make-rshared /
  # The kubelet sets these for the whole machine unless they have its values.
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    file=$(mktemp -p /run)
    echo "${setting#*=}" >"$file"
    [ ! -e "/proc/sys/${setting%=*}" ] || mount --bind "$file" "/proc/sys/${setting%=*}"
  done
  # As the namespace's first process, this shell reaps what containers leave.
  go test -count=1 -timeout=20m -tags=node -run=OnARealNode -v ./test
  exit
fi

[ "$(id -u)" = 0 ] || die "it needs root"
for program in buildah containerd ctr runc ip unshare; do
  command -v "$program" >/dev/null || die "$program is not installed: see docs/contributing/development.md"
done

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
buildah() { command buildah --root "$work/storage" --runroot "$work/run" --storage-driver vfs "$@"; }

# from_folder NAME FOLDER CONFIG... makes an image of a folder.
from_folder() {
  local container
  container=$(buildah from scratch)
  buildah copy --quiet "$container" "$2" /
  buildah config "${@:3}" "$container"
  buildah commit --quiet --rm "$container" "$1" >/dev/null
}

add_shell() {
  mkdir -p "$1/bin"
  cp -L /bin/sh "$1/bin"
  ldd /bin/sh | grep -o '/[^ ]*' | xargs cp -L --parents -t "$1"
}

go mod download
build=(--quiet --isolation chroot)
if [ -z "${BUILDER:-}" ]; then
  BUILDER=localhost/builder
  mkdir -p "$work"/builder/{bin,tmp,usr/local,etc/ssl/certs}
  cp -RL "$(go env GOROOT)" "$work/builder/usr/local/go"
  rm -rf "$work"/builder/usr/local/go/{test,api,doc}
  cp -L /etc/ssl/certs/ca-certificates.crt "$work/builder/etc/ssl/certs"
  add_shell "$work/builder"
  from_folder "$BUILDER" "$work/builder" --env PATH=/usr/local/go/bin:/bin --env GOMODCACHE=/modules --env GOCACHE=/cache --env GOPROXY=off
  build+=(--volume "$(go env GOMODCACHE):/modules" --volume "$(go env GOCACHE):/cache")
fi
buildah build "${build[@]}" --build-arg BUILDER="$BUILDER" --build-arg VERSION=one --tag localhost/holdfast:one .

CGO_ENABLED=0 go build -trimpath -o "$work/pause/pause" ./hack/pause
from_folder localhost/pause:one "$work/pause" --entrypoint '["/pause"]' --user 65535:65535

add_shell "$work/shell"
from_folder localhost/shell:one "$work/shell" --env PATH=/bin

export HOLDFAST_IMAGES=$work/images
mkdir "$HOLDFAST_IMAGES"
for image in holdfast pause shell; do
  buildah push --quiet "localhost/$image:one" "docker-archive:$HOLDFAST_IMAGES/$image.tar:localhost/$image:one"
done
unshare --net --mount --pid --fork --mount-proc --kill-child hack/e2e-node.sh inside
