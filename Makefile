# One set of build flags for everything, so that nothing is compiled twice.
export CGO_ENABLED := 0
# Stamping fails in a checkout that another user owns.
export GOFLAGS := $(filter-out -trimpath -buildvcs=%,$(shell go env GOFLAGS)) -trimpath -buildvcs=false

# A stack's name, or the path of any stack file.
STACK ?= dev
STACK_FILE = $(if $(wildcard Pulumi.$(STACK).yaml),Pulumi.$(STACK).yaml,$(STACK))

# Flags for `go test`, such as -run TestName.
TESTFLAGS ?=
SUITE = -tags lab -timeout 2h

# A checkout of k3s-io/k3s-ansible for `make bench` to compare with, and flags such as -rounds 5.
K3S_ANSIBLE ?=
BENCHFLAGS ?=

# What `make release VERSION=v1.2.3` builds, and where it puts the archives.
TARGETS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DIST ?= dist

# Where the scripts in .ci/tools put the programs that the tests run.
export CI_TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/keelson-ci
export PATH := $(PATH):$(CI_TOOLS)/bin

.PHONY: build demo test lab test-lab test-slow bench lint release

# Without VCS stamping, `keelson version` needs to be told the commit. Where git fails, it prints (devel).
build:
	go build -ldflags "-X main.version=$$(git describe --tags --match 'v[0-9]*' --always --dirty 2>/dev/null)" -o bin/ ./cmd/keelson
	go build -C lab -o ../bin/ ./cmd/keelson-lab

demo:
	go build -C lab -o ../bin/ ./cmd/keelson-lab
	bin/keelson-lab demo

# lint runs go vet.
test:
	go test -vet=off $(TESTFLAGS) ./...
	go test -C lab -vet=off $(TESTFLAGS) ./...

lab: build
	bin/keelson-lab up $(STACK_FILE)

# The tests limit themselves to five at a time; TESTFLAGS='-lanes 3' changes that.
test-lab test-slow: build
	bin/keelson-lab install
	.ci/tools/cli
	.ci/tools/terraform
	go test -C lab -vet=off -count 1 -parallel 64 -v ./test $(SUITE) $(TESTFLAGS)

# Each test behind the slow tag is named TestSlow.... Six others have long steps, and TestFaults interrupts twenty updates in place of one.
test-slow: SUITE = -tags lab,slow -timeout 12h -run '^TestSlow|^Test(Faults|ServersComeAndGo|ExistingHosts|Homelab|Adoption|NetBox|ProxmoxHardwareWithNetBox)$$' -long -faults 20

bench: build
	bin/keelson-lab install
	go run -C lab ./bench -ansible "$(abspath $(K3S_ANSIBLE))" $(BENCHFLAGS)

# golangci-lint finds cached results by a package's content, but they name the files of the checkout that made them.
# In another checkout its exclusions and nolint comments no longer match, so each checkout has a cache of its own.
lint: export GOLANGCI_LINT_CACHE = $(CI_TOOLS)/lint-cache$(CURDIR)
lint:
	go vet ./...
	go vet -C lab -tags lab,slow ./...
	golangci-lint run ./...
	cd lab && golangci-lint run --build-tags lab,slow ./...
	shellcheck $$(git ls-files '*.sh' .ci 'providers/*/launcher/*')

release:
	go run ./release -version "$(VERSION)" -dir "$(DIST)" $(TARGETS)
