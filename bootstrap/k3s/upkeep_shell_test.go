package k3s

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/keelson/keelson/internal/shelltest"
)

// upkeepHost prints what the steps do to it. Its function boot stands for the reboot itself.
const upkeepHost = `
OWNER_LIFE=life UNTIL_REBOOT=$ROOT/until-reboot PATCH_IDS=() REBOOT_IDS=()
touch "$STATE/started"
lock_own_host() { :; }; require_valid_sshd() { :; }; await_upgrade() { :; }
download_upgrades() { echo download; }; drain_role() { echo drain; }; upgrade_packages() { echo upgrade; }
stop_pods() { echo stop; }; unmount_data_disks() { echo unmount; }; schedule_reboot() { echo reboot; }
asks_for_reboot() { [[ -e asks ]]; }
boot() { rm -f asks "$UNTIL_REBOOT"; echo boot; }
`

func TestAHostCarriesOutEachRequestOnce(t *testing.T) {
	const patched, rebooted = "download drain upgrade", "drain stop unmount reboot"
	for script, want := range map[string]string{
		"PATCH_IDS=(p); patch_host; patch_host":                                       patched,
		"PATCH_IDS=(p); patch_host; PATCH_IDS=(p own); patch_host":                    patched + " " + patched,
		"PATCH_IDS=(p); touch asks; patch_host; boot; patch_host":                     patched + " " + rebooted + " boot",
		"PATCH_IDS=(p); touch asks; patch_host; patch_host":                           patched + " " + rebooted + " " + rebooted,
		"REBOOT_IDS=(r); reboot_host; boot; reboot_host":                              rebooted + " boot",
		"REBOOT_IDS=(r); reboot_host; reboot_host":                                    rebooted + " " + rebooted,
		"REBOOT_IDS=(r); reboot_host; REBOOT_IDS=() PATCH_IDS=(p); patch_host":        rebooted + " " + patched,
		"PATCH_IDS=(p) REBOOT_IDS=(r); touch asks; patch_host; reboot_host":           patched + " " + rebooted,
		"PATCH_IDS=(p) REBOOT_IDS=(r) LIFE=next; touch asks; patch_host; reboot_host": "",
		"REBOOT_IDS=(r); drain_role() { fail no quorum; }; reboot_host":               "FAIL: no quorum",
	} {
		printed := shelltest.Run(t, emptyHost, requestsSource, upkeepSource, upkeepHost, script)
		assert.Equal(t, want, strings.Join(strings.Fields(printed), " "), script)
	}
}

// driftingHost runs K3s since after its settings were written. Its function repair stands for the steps that write them again.
const driftingHost = `
OWNER_LIFE=life REVISION=revision REAPPLY_IDS=(a) START_FILES=("$ROOT/kubelet.conf")
systemctl() { :; }; restart_k3s() { echo restarts; hooks start; }
unit_property() { echo 2021-01-01; }
mkdir "$DROP_INS"
repair() {
  echo 'node-name: node' >"$ETC/config.yaml"
  printf '%s\n' 'server: https://10.0.0.11:6443' 'token: secret' 'node-taint: []' >"$JOIN_FILE"
  printf '%s\n' '[Service]' ExecCondition=may-start >"$DROP_INS/keelson.conf"
  echo 'maxPods: 9' >kubelet.conf
}
age() { find . -type f -exec touch -d 2020-01-01 {} +; }
repair; touch "$STATE/started"; echo revision >"$STATE/applied"; age
`

func TestK3sRestartsOnlyWhereItsSettingsHadDrifted(t *testing.T) {
	run := func(parts ...string) string {
		return shelltest.Run(t, append([]string{emptyHost, requestsSource, reapplySource, driftingHost}, parts...)...)
	}
	const update = "on_prepare_drift; repair; hooks rewritten"
	for drift, want := range map[string]string{
		"": "",
		`echo 'debug: true' >>"$ETC/config.yaml"; age`: "restarts",
		`rm "$ETC/config.yaml"`:                        "restarts",
		`echo >kubelet.conf; age`:                      "restarts",
		`sed -i s/secret/other/ "$JOIN_FILE"; age`:     "restarts",

		`sed -i 's/secret/K10ab::server:&/; s/0.11/0.12/; /taint/d' "$JOIN_FILE"; age`: "",
		`ROLE=agent; sed -i s/0.11/0.12/ "$JOIN_FILE"; age`:                            "restarts",
		`rm "$DROP_INS/keelson.conf"`:                                                  "",
		`echo Environment=K3S_DEBUG=true >>"$DROP_INS/keelson.conf"`:                   "restarts",

		`touch "$ETC/config.yaml"`:                                       "restarts",
		`touch -d 2022-01-01 "$ETC/config.yaml"; touch "$STATE/applied"`: "",
	} {
		assert.Equal(t, want, run(drift, update), drift)
	}

	const repairedByAFailedUpdate = `echo >kubelet.conf; age; on_prepare_drift; repair; age`
	assert.Equal(t, "restarts", run(repairedByAFailedUpdate, update))
	assert.Equal(t, "drifted", run(repairedByAFailedUpdate, `on_removal_reapply; cat "$STATE/applied"`), "the restart is owed after an undo too")
	assert.Empty(t, run(update, "echo >kubelet.conf", update), "a request acts once")
}
