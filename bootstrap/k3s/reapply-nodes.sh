#!/usr/bin/env bash
# What host.reapply adds to the reconcile step. Lists: REAPPLIED, the names of its nodes.

# Without host.reapply, labels and taints are set only when the stack file changes them, as a controller may remove a taint on purpose.
on_reconciled_reapply() {
  local i name
  for i in "${!NAMES[@]}"; do
    name=${NAMES[i]}
    is_among "$name" "${REAPPLIED[@]}" || continue
    # Make the recorded labels differ from the stack file's, or sync_labels_and_taints would do nothing.
    LABELS_OF["$name"]+=' '
    sync_labels_and_taints "$name" "${LABELS[i]}" "${TAINTS[i]}"
    [[ ${LIFE_OF[$name]} ]] || kubectl_retry label node "$name" "keelson/life=${LIVES[i]}"
  done
}
