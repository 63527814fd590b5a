#!/bin/sh
# Runs the last Go language host that can be built from a module.

# The host asks for a plugin for each module that `go list -m all` names github.com/pulumi/pulumi-*, and for none if that
# command fails. The lab's plugins are on PATH and nothing can be downloaded, so the command must fail, whatever the
# module cache holds. It refuses -deps, which the host's other go commands ignore.
export GOFLAGS="${GOFLAGS-} -deps"
# The host takes the program from a flag, not from Pulumi.yaml.
exec go-language-host -binary="$PWD/program" "$@"
