#!/usr/bin/env bash
# Looks for drift in the stacks named in STACKS, and keeps one open issue for each that has some.
# It fails if a stack could not be checked, or its issue could not be updated.
set -euo pipefail
# shellcheck source=.github/scripts/lib.sh
. "${0%/*}/lib.sh"

# A stack that is being updated differs from its file by design. A repository may have no such workflow.
is_being_applied() {
  local running
  running=$(api 'actions/workflows/apply.yml/runs?status=in_progress' --jq .total_count 2>/dev/null) && ((running > 0))
}

check() {
  GH_TOKEN='' keelson drift --stack="$1" >"$2"
}

read_stacks "${STACKS:-}"
set_up
failed=()
for stack in "${stacks[@]}"; do
  status=0
  as_text check "$stack" "$work/report.md" || status=$?
  if is_being_applied; then
    echo "::notice::An update is running, so nothing is reported of $stack."
    continue
  fi
  [[ -s $work/report.md ]] || echo "The check ended without a report; the run's log says why." >"$work/report.md"
  # shellcheck disable=SC2016
  printf '## Stack `%s`\n\n%s\n\n' "$stack" "$(<"$work/report.md")" >>"$GITHUB_STEP_SUMMARY"
  if ((status == 0)); then
    "${0%/*}/issue.sh" "$stack" || status=1
  else
    "${0%/*}/issue.sh" "$stack" "$work/report.md" || status=1
  fi
  ((status == 0 || status == 3)) || failed+=("$stack")
done
((${#failed[@]} == 0)) || fail "These stacks could not be checked, or not reported: ${failed[*]}"
