#!/usr/bin/env bash
# Previews the stacks named in STACKS, or else all that have a file, and writes the report to the file $1.
# It fails if a preview does, or if one loses data and ALLOW_LOSS is not true.
set -euo pipefail
comment=$1

if [[ ${OCI_FOLDER:-} ]]; then
  mkdir -p "$HOME/.oci"
  base64 -d <<<"$OCI_FOLDER" | tar -xz -C "$HOME/.oci"
fi

read -ra stacks <<<"${STACKS:-}"
if ((${#stacks[@]} == 0)); then
  stacks=(Pulumi.*.yaml)
  stacks=("${stacks[@]#Pulumi.}")
  stacks=("${stacks[@]%.yaml}")
fi

work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
previews=() failed=false
for stack in "${stacks[@]}"; do
  previews+=("$work/${stack//\//-}.json")
  # A preview stores nothing. Without this, a self-managed backend still serialises the whole state at each step.
  PULUMI_SKIP_CHECKPOINTS=true pulumi preview --json --non-interactive --stack="$stack" >"${previews[-1]}" || failed=true
done

status=0
keelson report "${previews[@]}" >"$comment" || status=$?
if [[ $failed == true ]]; then
  echo "::error::A preview failed."
  exit 1
elif ((status == 3)); then
  [[ ${ALLOW_LOSS:-} != true ]] || exit 0
  echo "::error::This change loses data or a public address. If that is meant, add the label allow-data-loss."
fi
exit "$status"
