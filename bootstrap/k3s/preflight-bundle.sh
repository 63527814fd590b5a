#!/usr/bin/env bash
# The preflight's part for k3s.airgapImages. It needs airgap.sh.

on_mirror_bundle() {
  find_bundle || problem "It cannot download ${CHECKSUMS_URL%/*}/$BUNDLE, nor its .gz or .zst. Put one of them on the mirror, or remove k3s.airgapImages."
}
