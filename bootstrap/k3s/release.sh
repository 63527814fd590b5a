#!/usr/bin/env bash
# Names the files of a K3s release. Values: VERSION, RELEASES_URL, SOURCE_URL.

# shellcheck disable=SC2034
name_release() {
  local tag=${VERSION/+/%2B} arch=amd64
  ASSET=k3s
  [[ $(uname -m) != aarch64 ]] || ASSET=k3s-arm64 arch=arm64
  BINARY_URL=$RELEASES_URL/$tag/$ASSET
  CHECKSUMS_URL=$RELEASES_URL/$tag/sha256sum-$arch.txt
  INSTALLER_URL=$SOURCE_URL/$tag/install.sh
}
