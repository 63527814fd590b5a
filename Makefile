# One set of build flags for everything, so that nothing is compiled twice.
export CGO_ENABLED := 0
export GOFLAGS := $(filter-out -trimpath,$(shell go env GOFLAGS)) -trimpath

# A stack's name, or the path of any stack file.
STACK ?= dev
STACK_FILE = $(if $(wildcard Pulumi.$(STACK).yaml),Pulumi.$(STACK).yaml,$(STACK))

# Flags for `go test`, such as -run TestName.
TESTFLAGS ?=

# What `make release VERSION=v1.2.3` builds, and where it puts the archives.
TARGETS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DIST ?= dist

.PHONY: build test lab test-lab test-slow lint release

build:
	go build -o bin/ ./cmd/keelson
	go build -C lab -o ../bin/ ./cmd/keelson-lab

test:
	go test $(TESTFLAGS) ./...
	go test -C lab $(TESTFLAGS) ./...

lab: build
	bin/keelson-lab up $(STACK_FILE)

test-lab: build
	bin/keelson-lab install
	go test -C lab -tags lab -count 1 -timeout 75m -parallel 2 -v ./test $(TESTFLAGS)

# test-lab interrupts an update at three points, and this at twenty.
test-faults:
	$(MAKE) test-lab TESTFLAGS='-run TestFaults -faults 20'

lint:
	go vet ./...
	go vet -C lab -tags lab ./...
	golangci-lint run ./...
	cd lab && golangci-lint run --build-tags lab ./...
	shellcheck $$(git ls-files '*.sh' .ci providers/libvirt/launcher)

release:
	go run ./release -version "$(VERSION)" -dir "$(DIST)" $(TARGETS)
