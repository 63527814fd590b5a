#!/usr/bin/env bash
# Previews the stacks named in STACKS, and fails if one loses data without permission. The run's summary gets the report, for those who approve.
# The output "stacks" lists those with something to apply, each with its environment and the fingerprint of its preview.
set -euo pipefail
# shellcheck source=.github/scripts/lib.sh
. "${0%/*}/lib.sh"
UNATTENDED_STACKS=${UNATTENDED_STACKS:-}

# The label counts only on the pull request whose merge made this commit.
is_loss_allowed() {
  local labelled
  [[ ${ALLOW_LOSS:-} != true ]] || return 0
  labelled=$(api "commits/$GITHUB_SHA/pulls" --paginate \
    --jq '.[] | select(.merged_at != null and .merge_commit_sha == env.GITHUB_SHA and any(.labels[]; .name == "allow-data-loss")) | .number') ||
    fail "GitHub does not say which pull request this commit has merged."
  [[ $labelled ]]
}

read_stacks "${STACKS:-}"
require_newest
for stack in "${stacks[@]}"; do
  require_reviewers "$stack"
done

set_up
report_previews
cat "$work/report.md" >>"$GITHUB_STEP_SUMMARY"
if [[ $outcome == failed ]]; then
  fail "A preview failed, and nothing was applied. The run's summary says why."
elif [[ $outcome == loses ]] && ! is_loss_allowed; then
  fail "This change loses data or a public address, and nothing was applied. If that is meant, run this workflow by hand with allow-data-loss."
fi

entries=()
for i in "${!stacks[@]}"; do
  fingerprint=$(keelson report --fingerprint "${previews[i]}") || (($? == 3))
  [[ $fingerprint == none ]] || entries+=("{\"stack\":\"${stacks[i]}\",\"environment\":\"${stacks[i]##*/}\",\"fingerprint\":\"$fingerprint\"}")
done
(IFS=, && echo "stacks=[${entries[*]}]") >>"$GITHUB_OUTPUT"
