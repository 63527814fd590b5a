package k3s

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/keelson/keelson/internal/shelltest"
)

// withMirror runs steps on a mirror of files. There `release VERSION FORM...` publishes a bundle, and `images` shows K3s's folder.
func withMirror(t *testing.T, steps string) string {
	t.Helper()
	const stubs = `RELEASES_URL=file://$ROOT/mirror SOURCE_URL='' VERSION=v1 DOWNLOADS=$ROOT/downloads
		uname() { echo x86_64; }
		fetch() { local from=${*: -1}; cp "${from#file://}" "${*: -2:1}"; }
		release() {
			local form
			mkdir -p "mirror/$1"
			for form in "${@:2}"; do echo "$1" >"mirror/$1/k3s-airgap-images-amd64.$form"; done
			(cd "mirror/$1" && sha256sum k3s-* >sha256sum-amd64.txt)
		}
		images() { (cd "$DATA/agent/images" && grep -H '' ./*); }`
	return shelltest.Run(t, emptyHost, releaseSource, prepareSource, airgapSource, stubs, steps)
}

func TestEachVersionStartsWithItsOwnBundle(t *testing.T) {
	assert.Equal(t, "./keelson-airgap-images.tar.zst:v1\n./keelson-airgap-images.tar.zst:v1\n./keelson-airgap-images.tar:v2", withMirror(t, `
		release v1 tar tar.gz tar.zst; release v2 tar
		on_mounted_bundle; on_start_bundle; images
		VERSION=v2; on_mounted_bundle; images
		rm -r mirror; on_start_bundle; images`))
}

func TestABundleIsDownloadedOnlyWhereItIsLacking(t *testing.T) {
	const installed = `release v1 tar; on_mounted_bundle; on_start_bundle; rm -r mirror "$DOWNLOADS"; `
	assert.Equal(t, "./keelson-airgap-images.tar:v1", withMirror(t, installed+"on_mounted_bundle; on_start_bundle; images"))
	assert.Contains(t, withMirror(t, installed+"LIFE=next; on_mounted_bundle"), "Put one of them on the mirror, or remove k3s.airgapImages")
}

func TestADamagedBundleIsNotInstalled(t *testing.T) {
	output := withMirror(t, `release v1 tar; echo damage >>mirror/v1/k3s-airgap-images-amd64.tar; (on_mounted_bundle) || (on_start_bundle) || ls "$DATA"`)
	assert.Regexp(t, `^(FAIL: \S+amd64.tar does not match its checksum.*\n?){2}$`, output)
}

func TestAPartThatLeavesTheCodeLeavesTheHost(t *testing.T) {
	const library = `printf '%s\n' 'on_removal_kept() { echo kept; }' 'on_removal_dropped() { echo dropped; }' >"$STATE/library-0123456789ab"
		on_removal_kept() { :; }`
	assert.Equal(t, "dropped", shelltest.Run(t, emptyHost, prepareSource, library, "remove_parts"))
	assert.Equal(t, "kept\ndropped", shelltest.Run(t, emptyHost, prepareSource, library, "remove_parts all"))
}

func TestTheUnitsEnvironmentOutlivesTheInstaller(t *testing.T) {
	const stubs = `VERSION=v2 DOWNLOADS=$ROOT/downloads
		is_installed() { false; }
		mkdir "$DOWNLOADS"; touch "$DOWNLOADS/k3s"; echo v2 >"$DOWNLOADS/version"
		echo HTTPS_PROXY=theirs >"$UNITS/k3s.service.env"
		echo ": >$UNITS/k3s.service.env; test -e $ROOT/works" >"$DOWNLOADS/install.sh"
		(install_release) >/dev/null || touch works
		install_release; cat "$UNITS"/*`
	assert.Equal(t, "HTTPS_PROXY=theirs", shelltest.Run(t, emptyHost, applySource, stubs))
}
