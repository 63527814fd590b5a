#!/usr/bin/env bash
# Updates the stack STACK, if its preview still has the FINGERPRINT that has passed the gate and was approved.
set -euo pipefail
# shellcheck source=.github/scripts/lib.sh
. "${0%/*}/lib.sh"
UNATTENDED_STACKS=${UNATTENDED_STACKS:-}

: "${STACK:?}" "${FINGERPRINT:?}"
read_stacks "$STACK"
require_reviewers "$STACK"
failures=$(api "actions/runs/$GITHUB_RUN_ID/jobs" --paginate --jq '.jobs[] | select(.conclusion | IN("failure", "cancelled", "timed_out")) | .id') ||
  fail "GitHub does not say how this run's other jobs have ended."
[[ -z $failures ]] || fail "Nothing was applied to $STACK, as another stack's update has failed or was rejected."
set_up

# An approval can take days, in which someone may have updated or refreshed the stack.
status=0
as_text preview "$STACK" "$work/preview.json" || status=1
fingerprint=$(keelson report --fingerprint "$work/preview.json") || (($? == 3)) || status=1
if ((status != 0)) || [[ $fingerprint != "$FINGERPRINT" ]]; then
  keelson report "$work/preview.json" >>"$GITHUB_STEP_SUMMARY" || true
  ((status == 0)) || fail "The preview failed, and nothing was applied. The run's summary says why."
  fail "Nothing was applied, because $STACK now has a different preview than the one that was approved. Run all jobs again to approve the new one."
fi

require_newest
# The program has no use for GitHub's token.
unset GH_TOKEN
as_text pulumi up --yes --skip-preview --non-interactive --suppress-outputs --stack="$STACK" ||
  fail "The update of $STACK failed; the lines above say why. Fix the cause and run all jobs again, or revert the commit."
