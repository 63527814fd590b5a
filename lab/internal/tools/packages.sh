#!/usr/bin/env bash
# Downloads into the folder $1 what a host of the system $2, which is of the release $3, lacks to install the package $4.
set -euo pipefail
out=$1 host=$2/host release=$3 package=$4
work=$out/work

mkdir -p "$work"/{lists,archives}/partial
for suite in "debian $release" "debian $release-updates" "debian-security $release-security"; do
  echo "deb [signed-by=$host/usr/share/keyrings/debian-archive-keyring.gpg] http://deb.debian.org/$suite main"
done >"$work/sources.list"
apt=(apt-get -qqy -o Acquire::Retries=3 -o APT::Sandbox::User=root -o Dir::Etc::SourceParts=- -o Dir::Etc::SourceList="$work/sources.list"
  -o Dir::State="$work" -o Dir::State::Status="$host/var/lib/dpkg/status" -o Dir::Cache="$work" -o Acquire::Languages=none -o Debug::NoLocking=true)
"${apt[@]}" update --error-on=any
# A package that Debian does not have is then missing in the lab too, and the program has to say so.
if "${apt[@]}" install --simulate --no-install-recommends "$package" &>/dev/null; then
  "${apt[@]}" install --download-only --no-install-recommends "$package"
fi
find "$work/archives" -name '*.deb' -exec mv -t "$out" {} +
rm -r "$work"
index_packages "$out"
