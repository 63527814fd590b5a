#!/usr/bin/env bash
# Makes the file $1 the one report on the pull request PULL_REQUEST.
set -euo pipefail
comment=$1
marker='<!-- keelson-report -->'
issues=$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/issues

# An older report must not stand for this commit.
[[ -s $comment ]] || printf '%s\n' "$marker" "The run ended before it previewed anything; its log says why." >"$comment"

# Anyone can write the marker, so the author counts too.
earlier=$(gh api --paginate "$issues/$PULL_REQUEST/comments" \
  --jq ".[] | select(.user.login == \"github-actions[bot]\" and (.body | startswith(\"$marker\"))) | .id")
if [[ $earlier ]]; then
  gh api --silent --method PATCH "$issues/comments/${earlier%%$'\n'*}" --field "body=@$comment"
else
  gh api --silent --method POST "$issues/$PULL_REQUEST/comments" --field "body=@$comment"
fi
