#!/bin/sh
# The last Go language host that can be built from a module takes the program from a flag, not from Pulumi.yaml.
exec "$(dirname "$0")/go-language-host" -binary="$PWD/program" "$@"
