CONTROLLER_GEN_VERSION := v0.23.0
GOLANGCI_LINT_VERSION  := v2.15.0

# Everything but the race detector builds without cgo. That gives a static
# binary, and lets the product, the tools and the sandbox share a build cache.
export CGO_ENABLED := 0

# Without debug information, and with fewer garbage collections, compiling takes a quarter less.
# Releases are built with -trimpath, so with it here they share the build cache too.
export GOFLAGS := $(shell go env GOFLAGS) -trimpath -gcflags=all=-dwarf=false
COMPILE := GOGC=400

# Tools live beside the sandbox's control plane, where every clone finds them.
ifeq ($(shell uname),Darwin)
CACHE := $(HOME)/Library/Caches/lbreg
else
CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/lbreg
endif
CONTROLLER_GEN := $(CACHE)/controller-gen-$(CONTROLLER_GEN_VERSION)/controller-gen
GOLANGCI_LINT  := $(CACHE)/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint

PKGS ?= ./...

VERSION   ?= $(shell git describe --tags --always --dirty)
IMAGE     ?= lbreg:$(VERSION)
ARCHS     ?= amd64 arm64
PLATFORMS ?= $(ARCHS:%=linux/%) $(ARCHS:%=darwin/%)
KUBECTL   ?= $(or $(shell command -v kubectl),$(shell go run ./test/sandbox/prebuild)/kubectl)
DIST      := $(COMPILE) bin/dist -version=$(VERSION) -image=$(IMAGE)

.PHONY: help bench build image push dist smoke bin/dist unit test lint generate test-drains demo demo-drains demo-haproxy sandbox tools controlplane soak

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-14s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/lbreg
	$(COMPILE) go build -o bin/lbreg ./cmd/lbreg

image: bin/dist ## Load the images IMAGE-amd64 and IMAGE-arm64 into Docker, and tag this machine's as IMAGE
	$(DIST) -out=bin/images -platforms="$(ARCHS:%=linux/%)"
	$(foreach arch,$(ARCHS),docker load --input bin/images/image_$(arch).tar &&) true
	docker tag $(IMAGE)-$(or $(filter $(shell go env GOARCH),$(ARCHS)),$(firstword $(ARCHS))) $(IMAGE)

push: build bin/dist ## Build bin/lbreg, and push IMAGE for each of ARCHS to its registry; needs no Docker
	$(DIST) -out=bin/images -platforms="$(ARCHS:%=linux/%)" -push

dist: bin/dist ## Put archives, images, one-file manifests and their checksums in dist/
	rm -rf dist
	$(DIST) -platforms="$(PLATFORMS)" -kubectl="$(KUBECTL)"

bin/dist:
	$(COMPILE) go build -o $@ ./internal/dist

smoke: ## Check the install in your current cluster, with REGISTRAR=FILE for a scratch backend set
	go run ./test/smoke "$(REGISTRAR)"

# A test that needs another program skips under -short. One that forgets to must fail, and not build a control plane.
unit: ## Run the tests that need no other program, in under a minute
	KUBEBUILDER_ASSETS=/not-for-unit-tests go test -short -vet=off $(PKGS)

test: controlplane ## Run every test with the race detector; PKGS=./bridge/... runs some
	@test/sandbox/go-test $(PKGS)

test-drains: controlplane ## Run every drain and rollout on real kubelets, in about 30 minutes
	go test -v -timeout=0 -count=1 ./test/cluster -all

soak: ## Check the promises through 10,000 random histories; SEED=n repeats a run
	go test -v -timeout=0 ./test/model -rapid.checks=10000 -rapid.seed=$(or $(SEED),$$(date +%s))

lint: $(GOLANGCI_LINT) ## Check style and formatting
	$(GOLANGCI_LINT) run $(PKGS)

generate: $(CONTROLLER_GEN) ## Regenerate deepcopy code and deploy/crds from api/, and the chart's manifests from deploy/
	$(CONTROLLER_GEN) object crd paths=./api/... output:crd:dir=deploy/crds
	deploy/helm/generate "$$($(COMPILE) go run ./test/sandbox/prebuild)/kubectl"

demo: build ## Watch nodes join and leave a simulated load balancer
	$(COMPILE) LBREG_TEST_BINARY=$(CURDIR)/bin/lbreg go run ./test/demo

demo-drains: build ## Watch a drain and a rollout on real kubelets, with and without admission
	LBREG_TEST_BINARY=$(CURDIR)/bin/lbreg go run ./test/cluster/demo

demo-haproxy: build controlplane ## Replace every node under real traffic through HAProxy
	LBREG_TEST_BINARY=$(CURDIR)/bin/lbreg go run ./test/demo -haproxy

bench: build controlplane ## Measure speed and memory; BENCH='-run latency' or '-soak 20m' picks
	LBREG_TEST_BINARY=$(CURDIR)/bin/lbreg go run ./test/bench $(BENCH)

sandbox: build controlplane ## Leave the demo running, to explore with kubectl
	LBREG_TEST_BINARY=$(CURDIR)/bin/lbreg go run ./test/demo -keep

tools: controlplane $(CONTROLLER_GEN) $(GOLANGCI_LINT) ## Build now all that the other targets build when they first need it
	@$(COMPILE) go run ./test/sandbox/prebuild -cluster
	@$(COMPILE) go run ./test/sandbox/prebuild -helm

controlplane: ## Build kube-apiserver, etcd and kubectl once, and print where they are
	@$(COMPILE) go run ./test/sandbox/prebuild

$(CONTROLLER_GEN):
	GOBIN=$(@D) go install sigs.k8s.io/controller-tools/cmd/controller-gen@$(CONTROLLER_GEN_VERSION)

$(GOLANGCI_LINT):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)
