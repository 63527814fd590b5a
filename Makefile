# One set of build flags for everything, so that nothing is compiled twice.
export CGO_ENABLED := 0
export GOFLAGS := $(filter-out -trimpath,$(shell go env GOFLAGS)) -trimpath

# A stack's name, or the path of any stack file.
STACK ?= dev
STACK_FILE = $(if $(wildcard Pulumi.$(STACK).yaml),Pulumi.$(STACK).yaml,$(STACK))

# Flags for `go test`, such as -run TestName.
TESTFLAGS ?=
TAGS = lab

# A checkout of k3s-io/k3s-ansible for `make bench` to compare with, and flags such as -rounds 5.
K3S_ANSIBLE ?=
BENCHFLAGS ?=

# What `make release VERSION=v1.2.3` builds, and where it puts the archives.
TARGETS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DIST ?= dist

# Where the scripts in .ci/tools put the programs that the tests run.
export CI_TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/keelson-ci
export PATH := $(PATH):$(CI_TOOLS)/bin

.PHONY: build test lab test-lab test-slow bench lint release

build:
	go build -o bin/ ./cmd/keelson
	go build -C lab -o ../bin/ ./cmd/keelson-lab

# lint runs go vet.
test:
	go test -vet=off $(TESTFLAGS) ./...
	go test -C lab -vet=off $(TESTFLAGS) ./...

lab: build
	bin/keelson-lab up $(STACK_FILE)

# Tests of emulated clusters run alone, and the others three at a time.
test-lab: build
	bin/keelson-lab install
	.ci/tools/cli
	go test -C lab -vet=off -tags $(TAGS) -count 1 -timeout 2h -parallel 64 -v ./test $(TESTFLAGS)

# Twenty interrupted updates, where test-lab has three, and the edits that boot more emulated machines.
test-slow:
	$(MAKE) test-lab TAGS=lab,slow TESTFLAGS='-run "TestFaults|TestLibvirtLifeOfANode" -faults 20'

bench: build
	bin/keelson-lab install
	go run -C lab ./bench -ansible "$(abspath $(K3S_ANSIBLE))" $(BENCHFLAGS)

lint:
	go vet ./...
	go vet -C lab -tags lab,slow ./...
	golangci-lint run ./...
	cd lab && golangci-lint run --build-tags lab,slow ./...
	shellcheck $$(git ls-files '*.sh' .ci providers/libvirt/launcher)

release:
	go run ./release -version "$(VERSION)" -dir "$(DIST)" $(TARGETS)
