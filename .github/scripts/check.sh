#!/usr/bin/env bash
# Checks every stack file, also those after a faulty one.
set -uo pipefail

status=0
for file in Pulumi.*.yaml; do
  echo "$file:"
  keelson check "$file" || status=1
done
exit "$status"
