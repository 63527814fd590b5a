#!/usr/bin/env bash
# An agent's part in a drain.

# If the kubelet cannot reach the API, skip the drain: the node is not Ready, Kubernetes moves its pods anyway, and this edit may be the fix.
drain_role() {
  if [[ $ON_NODE == true ]]; then
    # shellcheck disable=SC2034
    KUBECONFIG=$KUBELET_KUBECONFIG
    [[ -f $KUBECONFIG ]] && retry 60 load_node "$TARGET" || return 0
  else
    retry "$TIMEOUT" load_node "$TARGET" || fail "the Kubernetes API does not answer: $API_ERROR"
  fi
  [[ $KUBELET_VERSION ]] || return 0
  cordon "$TARGET"
  drain_node "$TARGET"
}
