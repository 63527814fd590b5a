#!/usr/bin/env bash
# Takes a throwaway stack through a cluster's whole life, and checks each step. docs/acceptance.md has the manual.
set -euo pipefail

lib=$(dirname "${BASH_SOURCE[0]}")/lib
# shellcheck source=acceptance/lib/options.sh
. "$lib/options.sh"
# shellcheck source=acceptance/lib/commands.sh
. "$lib/commands.sh"
# shellcheck source=acceptance/lib/stackfile.sh
. "$lib/stackfile.sh"
# shellcheck source=acceptance/lib/cluster.sh
. "$lib/cluster.sh"
# shellcheck source=acceptance/lib/steps.sh
. "$lib/steps.sh"

readonly added=acceptance namespace=keelson-acceptance word=answer-$RANDOM
# Set by the options.
file='' stack='' later='' node_keys=() image=docker.io/library/busybox:1.37 update_limit=3600 wait_limit=600 only_check=false
# Set while the steps run.
scratch='' backup='' current_step='the checks' has_resources=false has_workload=false via_ssh=false
version='' nodes=() lead='' tolerations='' clients=0

fail() {
  echo "acceptance: $*" >&2
  exit 1
}

step() {
  local started=$SECONDS
  current_step=$1
  echo "== $1"
  "$2"
  echo "== $1: passed in $((SECONDS - started)) s"
}

# finish restores the stack file. After a failure it leaves the cluster running, for inspection.
finish() {
  local status=$?
  set +e
  [[ -z $backup ]] || { put_file_back && rm "$backup"; }
  if ((status != 0)); then
    wait_limit=30
    ! $has_workload || kube get nodes,pods,events --output wide >&2
    echo "acceptance: FAILED in $current_step" >&2
    ! $has_resources || echo "acceptance: the stack's machines still run. To remove them: pulumi destroy --stack $stack" >&2
  fi
  rm -rf "$scratch"
  exit "$status"
}

main() {
  local tool
  ((BASH_VERSINFO[0] >= 5)) || fail "this needs bash 5"
  parse_options "$@"
  for tool in pulumi kubectl keelson; do
    command -v "$tool" >/dev/null || fail "$tool is not on PATH"
  done
  scratch=$(mktemp -d)
  # No command may reach a cluster of the user's.
  export KUBECONFIG=$scratch/config
  trap finish EXIT
  trap 'exit 130' INT TERM HUP

  check_inputs
  if $only_check; then
    echo "The stack $stack is empty, and $file takes every edit."
    return
  fi
  step up bring_up
  step 'a workload' start_workload
  step verify verify
  step 'adding a node' add_node
  step 'an upgrade' upgrade
  step 'a snapshot and restore' snapshot_and_restore
  step 'a removal' remove_node
  step destroy destroy
  echo "All steps passed in $SECONDS s."
}

main "$@"
