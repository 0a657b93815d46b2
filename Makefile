CONTROL_PLANE := etcd kube-apiserver kube-controller-manager kubectl
# The tests upgrade from each of these commits.
RELEASES := 0a7d3ba 89b2d90
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
# The tests on public manifests are built when HOLDFAST_CORPUS names their folder.
TAGS := $(if $(HOLDFAST_CORPUS),corpus)

STAMP = -X github.com/holdfast-gitops/holdfast/cmd/holdfast/cli.version=$(VERSION) -X github.com/holdfast-gitops/holdfast/cmd/holdfast/cli.image=$(IMAGE)
# As in the Dockerfile. The tag leaves out parts of gRPC that SOPS links and never uses here.
BUILD = CGO_ENABLED=0 go build -trimpath -tags=disable_grpc_modules
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

ARCHITECTURES ?= amd64 arm64

.PHONY: image vulncheck bench soak build demo dist e2e-node e2e-ui record-parity test lint tools

build:
	$(BUILD) -ldflags '-s -w $(STAMP)' -o bin/holdfast ./cmd/holdfast

# This pushes to IMAGE, and without one writes bin/holdfast.oci.tar.
image:
	@for arch in $(ARCHITECTURES); do GOOS=linux GOARCH=$$arch $(BUILD) -ldflags '-s -w $(STAMP)' -o bin/linux-$$arch/holdfast ./cmd/holdfast || exit; done
	@go run ./hack/image -version '$(VERSION)' -push '$(IMAGE)' -archive bin/holdfast.oci.tar $(foreach arch,$(ARCHITECTURES),$(arch)=bin/linux-$(arch)/holdfast)

vulncheck:
	go run golang.org/x/vuln/cmd/govulncheck@v1.10.0 -tags=disable_grpc_modules ./cmd/holdfast

# REPO, REF and DIR reach the demo through the environment, so that no shell reads them.
demo: build
	@hack/tools.sh $(CONTROL_PLANE)
	@$(BUILD) -o bin/demo ./hack/demo
	@exec bin/demo

# The variables of these two are described in docs/contributing/performance.md. Argo CD listens on every address, so it gets a network namespace.
bench: build
	@hack/tools.sh $(CONTROL_PLANE) kustomize
	@$(BUILD) -o bin/bench ./hack/bench
	@exec $(if $(ARGOCD),unshare --net --map-root-user sh -c 'ip link set lo up && exec "$$@"' -) bin/bench -only "$${ONLY:-*/*}" -flux "$$FLUX" -argocd "$$ARGOCD" -library "$$LIBRARY" -corpus "$$HOLDFAST_CORPUS" -profiles "$$PROFILES" -chart "$$CHART" -runs "$${RUNS:-3}" -controllers="$${CONTROLLERS:-true}"

soak: build
	@hack/tools.sh $(CONTROL_PLANE)
	@$(BUILD) -o bin/soak ./hack/soak
	@exec bin/soak -for "$${DURATION:-20m}"

test: tools
	@$(if $(TAGS),,echo 'HOLDFAST_CORPUS is not set, so the tests on public manifests are left out: see docs/contributing/development.md')
	go test -race -count=1 -parallel=4 -timeout=40m -tags='$(TAGS)' ./...

# FLUX, ARGOCD and ARGS are described in docs/contributing/development.md. One of Argo CD's programs listens on every address, so all run in a network namespace.
record-parity: tools
	go test -c -tags=record -o bin/record-parity ./test/parity
	cd test/parity && unshare --net --map-root-user sh -c 'ip link set lo up && exec ../../bin/record-parity -test.v -test.parallel=8 -test.timeout=60m -test.run=TestRecord $(ARGS)'

e2e-ui: tools
	@hack/tools.sh gitea
	go test -count=1 -timeout=20m -tags=browser -run=InABrowser ./test

e2e-node:
	@hack/tools.sh $(CONTROL_PLANE) kube-scheduler kubelet helm registry
	hack/e2e-node.sh

# IMAGE, if set, is the one that holdfast install and the packaged chart take by default.
dist:
	@hack/tools.sh helm
	hack/dist.sh '$(VERSION)' '$(IMAGE)' '$(STAMP)' $(PLATFORMS)

# The linter's cache holds absolute paths. Shared between checkouts, it looks for
# nolint comments in another one's files, which may have changed or be gone.
lint:
	@hack/tools.sh golangci-lint
	go vet -tags=browser,corpus,node,record ./...
	GOLANGCI_LINT_CACHE='$(CURDIR)/.tools/lint-cache' .tools/bin/golangci-lint run

tools:
	@hack/tools.sh --newest $(CONTROL_PLANE) kustomize helm sops cosign cosign2 prometheus registry $(addprefix holdfast-,$(RELEASES))
