#!/usr/bin/env bash
# Names the files of a K3s release. Values: VERSION, RELEASES_URL, SOURCE_URL.

# fetch ARGUMENT... is curl for what lies outside the cluster. Where there is no direct way it takes the proxy of
# /etc/environment, which Debian's sudo does not hand on. With host.proxy, proxy.sh defines another.
fetch() {
  curl -fsSL "$@" || (
    proxies=$(grep -oiE '[a-z]+_proxy=\S+' /etc/environment | tr -d \"\') || exit
    set -f
    # shellcheck disable=SC2086,SC2163
    export $proxies
    curl -fsSL "$@"
  )
}

# shellcheck disable=SC2034
name_release() {
  local tag=${VERSION/+/%2B} arch=amd64
  ASSET=k3s
  [[ $(uname -m) != aarch64 ]] || ASSET=k3s-arm64 arch=arm64
  CHECKSUMS_URL=$RELEASES_URL/$tag/sha256sum-$arch.txt
  INSTALLER_URL=$SOURCE_URL/$tag/install.sh
}
