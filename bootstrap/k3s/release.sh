#!/usr/bin/env bash
# Names the files of a K3s release. Values: VERSION, RELEASES_URL, SOURCE_URL.

case "$(uname -m)" in
  aarch64) ASSET=k3s-arm64 ARCH=arm64 ;;
  *) ASSET=k3s ARCH=amd64 ;;
esac
# shellcheck disable=SC2034
BINARY_URL=$RELEASES_URL/${VERSION/+/%2B}/$ASSET \
  CHECKSUMS_URL=$RELEASES_URL/${VERSION/+/%2B}/sha256sum-$ARCH.txt \
  INSTALLER_URL=$SOURCE_URL/${VERSION/+/%2B}/install.sh
