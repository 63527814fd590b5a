#!/usr/bin/env bash
# The release's bundle of K3s's own images, which K3s imports from its image folder whenever it starts.

BUNDLE_NAME=keelson-airgap-images

# find_bundle leaves in BUNDLE the smallest of a release's three forms that the mirror has.
find_bundle() {
  local form arch=amd64
  set_release_urls
  [[ $ASSET == k3s ]] || arch=arm64
  for form in tar.zst tar.gz tar; do
    BUNDLE=k3s-airgap-images-$arch.$form
    fetch --head --retry 2 --max-time 30 -o /dev/null "${CHECKSUMS_URL%/*}/$BUNDLE" 2>/dev/null && return
  done
  return 1
}

on_release_bundle() {
  find_bundle || fail "cannot download ${CHECKSUMS_URL%/*}/$BUNDLE, nor its .gz or .zst. Put one of them on the mirror, or remove k3s.airgapImages."
}

has_bundle() {
  grep -qsxF "$LIFE $VERSION" "$STATE/airgap" && compgen -G "$DATA/agent/images/$BUNDLE_NAME.*" >/dev/null
}

# The folder is renamed to its final name only after the checksum has matched.
download_bundle() {
  local partial=$DOWNLOADS/bundle
  [[ ! -d $DOWNLOADS/bundle-$VERSION ]] || return 0
  on_release_bundle
  rm -rf "$partial"*
  mkdir -p "$partial"
  progress "downloading $BUNDLE"
  download "$CHECKSUMS_URL" "$DOWNLOADS/checksums"
  download_asset "$BUNDLE" "$partial/$BUNDLE_NAME.${BUNDLE#*.}"
  mv "$partial" "$DOWNLOADS/bundle-$VERSION"
}

on_mounted_bundle() {
  has_bundle || download_bundle
}

on_start_bundle() {
  ! has_bundle || return 0
  download_bundle
  on_removal_bundle
  mkdir -p "$DATA/agent/images"
  cp -l "$DOWNLOADS/bundle-$VERSION"/* "$DATA/agent/images" 2>/dev/null || cp "$DOWNLOADS/bundle-$VERSION"/* "$DATA/agent/images"
  put "$STATE/airgap" 644 "$LIFE $VERSION"
}

on_removal_bundle() {
  rm -f "$STATE/airgap" "$DATA/agent/images/$BUNDLE_NAME".*
}
