#!/usr/bin/env bash
# What the workflows' scripts share.

fail() {
  echo "::error::$*"
  exit 1
}

# as_text COMMAND... keeps the runner from taking a line of the command's output, which may quote a host, for a workflow command.
as_text() {
  local token=keelson-$SRANDOM$SRANDOM status=0
  echo "::stop-commands::$token"
  "$@" 2>&1 || status=$?
  printf '\n::%s::\n' "$token"
  return "$status"
}

# read_stacks TEXT leaves the names in the list stacks. They go into URLs, JSON and Markdown, so only those that Pulumi allows pass.
read_stacks() {
  local stack
  read -rd '' -a stacks <<<"$1" || true
  ((${#stacks[@]} > 0)) || fail "No stack is named."
  for stack in "${stacks[@]}"; do
    [[ $stack =~ ^[[:alnum:]_][[:alnum:]_.-]*(/[[:alnum:]_][[:alnum:]_.-]*){0,2}$ ]] ||
      fail "The list of stacks has an invalid name. Separate the names with spaces."
  done
}

# set_up makes the folder $work, and gives Pulumi the credentials that it takes only from files or from an agent.
set_up() {
  work=$(mktemp -d)
  trap 'rm -r "$work"; [[ -z ${agent:-} ]] || kill "$agent"' EXIT
  if [[ ${OCI_FOLDER:-} ]]; then
    mkdir -p "$HOME/.oci"
    base64 -d <<<"$OCI_FOLDER" | tar -xz -C "$HOME/.oci"
  fi
  if [[ ${SSH_PRIVATE_KEY:-} ]]; then
    eval "$(ssh-agent -s -a "$work/agent")" >/dev/null
    agent=$SSH_AGENT_PID
    tr -d '\r' <<<"$SSH_PRIVATE_KEY" | ssh-add -q - || fail "The secret SSH_PRIVATE_KEY is no private key without a passphrase."
  fi
  unset OCI_FOLDER SSH_PRIVATE_KEY
}

# preview STACK FILE stores nothing. Without PULUMI_SKIP_CHECKPOINTS, a self-managed backend still serialises the whole state at each step.
preview() {
  PULUMI_SKIP_CHECKPOINTS=true pulumi preview --json --non-interactive --stack="$1" >"$2"
}

# report_previews previews each stack in the list stacks, and leaves the files in the list previews and their Markdown in $work/report.md.
# It sets outcome to ok, loses (data or a public address) or failed.
# shellcheck disable=SC2034
report_previews() {
  local stack status=0
  previews=() outcome=ok
  for stack in "${stacks[@]}"; do
    previews+=("$work/${stack//\//-}.json")
    as_text preview "$stack" "${previews[-1]}" || outcome=failed
  done
  keelson report "${previews[@]}" >"$work/report.md" || status=$?
  if ((status != 0 && status != 3)); then
    outcome=failed
  elif ((status == 3)) && [[ $outcome == ok ]]; then
    outcome=loses
  fi
}

# api PATH FLAG... asks GitHub about this repository.
api() {
  gh api "${@:2}" "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/$1"
}

# require_newest: a run that has waited, or is run again, must not undo a later commit.
require_newest() {
  local newest
  newest=$(api "git/ref/${GITHUB_REF#refs/}" --jq .object.sha) || fail "GitHub does not say which commit is the branch's newest."
  [[ $newest == "$GITHUB_SHA" ]] || fail "Nothing was applied, as the branch has a newer commit. The run of that commit applies both."
}

# require_reviewers STACK: if a job names an environment that does not exist, GitHub creates it without any protection.
require_reviewers() {
  local environment=${1##*/} reviewers
  [[ " ${UNATTENDED_STACKS//[[:space:]]/ } " != *" $1 "* ]] || return 0
  reviewers=$(api "environments/$environment" --jq '[.protection_rules[]? | select(.type == "required_reviewers") | .reviewers[]] | length') || reviewers=0
  ((reviewers > 0)) || fail "The stack $1 needs an environment called $environment with required reviewers. Make one, or list the stack in KEELSON_UNATTENDED_STACKS."
}
