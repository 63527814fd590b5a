#!/usr/bin/env bash
# Previews the stacks named in STACKS, or else all that have a file, and writes the report to the file $1.
# It fails if a preview does, or if one loses data and ALLOW_LOSS is not true.
set -euo pipefail
# shellcheck source=.github/scripts/lib.sh
. "${0%/*}/lib.sh"
comment=$1

read -ra stacks <<<"${STACKS:-}"
if ((${#stacks[@]} == 0)); then
  stacks=(Pulumi.*.yaml)
  stacks=("${stacks[@]#Pulumi.}")
  stacks=("${stacks[@]%.yaml}")
fi

set_up
report_previews
cat "$work/report.md" >"$comment"
if [[ $outcome == failed ]]; then
  fail "A preview failed."
elif [[ $outcome == loses && ${ALLOW_LOSS:-} != true ]]; then
  echo "::error::This change loses data or a public address. If that is meant, add the label allow-data-loss."
  exit 3
fi
