#!/usr/bin/env bash
# Comes before each script that fills a folder with Debian packages.

# index_packages FOLDER makes it a source for apt.
index_packages() (
  cd "$1" || exit
  shopt -s nullglob
  for package in *.deb; do
    # apt would read an epoch's %3a as an escape.
    [[ $package != *%* ]] || { mv "$package" "${package//%/_}" && package=${package//%/_}; }
    dpkg-deb --field "$package"
    printf 'Filename: ./%s\nSize: %s\nSHA256: %s\n\n' "$package" "$(stat -c %s "$package")" "$(sha256sum <"$package" | cut -d ' ' -f 1)"
  done >Packages
)
