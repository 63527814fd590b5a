#!/usr/bin/env bash
# Names the files of a K3s release. Values: VERSION, RELEASES_URL, SOURCE_URL.

# fetch ARGUMENT... is curl for URLs outside the cluster. If a direct request fails, it tries the proxy in /etc/environment,
# which Debian's sudo does not pass on. With host.proxy, proxy.sh overrides this function.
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
set_release_urls() {
  local tag=${VERSION/+/%2B} arch=amd64
  ASSET=k3s
  [[ $(uname -m) != aarch64 ]] || ASSET=k3s-arm64 arch=arm64
  CHECKSUMS_URL=$RELEASES_URL/$tag/sha256sum-$arch.txt
  INSTALLER_URL=$SOURCE_URL/$tag/install.sh
}
