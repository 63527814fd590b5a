package k3s

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/keelson/keelson/internal/shelltest"
)

// emptyHost has owner.sh's folders below the test's own.
var emptyHost = "CLUSTER=ours ROLE=server FORMERLY=former LIFE=life\n" + ownerSource + `
STATE=$ROOT/state DATA=$ROOT/data ETC=$ROOT/etc UNITS=$ROOT/units BIN=$ROOT/bin JOIN_FILE=$ROOT/etc/join
mkdir "$STATE" "$DATA" "$ETC" "$UNITS" "$BIN"
put() { printf '%s\n' "${@:3}" >"$1"; }
take_lock() { :; }
`

func installedAs(owner string) string {
	return `touch "$BIN/k3s" "$JOIN_FILE" "$UNITS/k3s.service"; mkdir "$DATA/agent"; echo ` + owner + ` >"$STATE/owner"`
}

func TestAStepChangesOnlyItsOwnHost(t *testing.T) {
	const foreign = "FAIL: It has a K3s that this stack did not install"
	for name, c := range map[string]struct {
		host, want string
		uninstalls bool
	}{
		"its own":             {installedAs("ours node life"), "accepted", true},
		"under a former name": {installedAs("ours former life"), "accepted", false},
		"without K3s":         {`echo theirs node life >"$STATE/owner"`, "accepted", false},
		"another node":        {installedAs("ours other life"), "FAIL: It is already the node other", false},
		"another stack's":     {installedAs("theirs node life"), foreign, false},
		"installed by hand":   {installedAs("ours node life") + `; rm "$JOIN_FILE"`, foreign, false},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Contains(t, shelltest.Run(t, emptyHost, c.host, "check_owner fail; echo accepted"), c.want)
			uninstalled := shelltest.Run(t, emptyHost, uninstallSource, c.host, "leave_host() { echo wiped; }; uninstall")
			assert.Equal(t, c.uninstalls, uninstalled == "wiped")
		})
	}
}

func TestAMoveCleansOnlyAHostThatItHasPrepared(t *testing.T) {
	const stubs = `ON_NODE=true UNINSTALL=true; remove_preparations() { echo cleaned; }; remove_k3s() { echo wiped; }`
	for host, want := range map[string]string{
		`echo ours node life >"$STATE/owner"`:   "cleaned",
		`echo ours other life >"$STATE/owner"`:  "",
		`echo theirs node life >"$STATE/owner"`: "",
		`: reinstalled`:                         "",
	} {
		for _, function := range []string{"drain", "unprepare"} {
			assert.Equal(t, want, shelltest.Run(t, emptyHost, uninstallSource, drainSource, host, stubs, function), "%s; %s", host, function)
		}
	}
	assert.Empty(t, shelltest.Run(t, emptyHost, uninstallSource, installedAs("ours node life"), stubs, "unprepare"), "it drains nothing, so it leaves K3s alone")
}

func TestTheReleaseIsDownloadedOnlyWhereItIsLacking(t *testing.T) {
	const stubs = `VERSION=v2; download_release() { echo downloaded >>log; }; touch log; chmod +x "$BIN/k3s"
		for stub in remove_parts keep_library prepare_host hooks prepare_role extend_unit result; do eval "$stub() { :; }"; done`
	for _, c := range []struct{ install, version, want string }{{"life", "v2", ""}, {"life", "v1", "downloaded"}, {"former", "v2", "downloaded"}} {
		host := installedAs("ours node "+c.install) + "; echo " + c.version + ` >"$STATE/installed"`
		assert.Equal(t, c.want, shelltest.Run(t, emptyHost, guardSource, prepareSource, host, stubs, "prepare; cat log"), c)
	}
}

func TestTheDownloadRunsBesideThePackages(t *testing.T) {
	const stubs = `VERSION=v2; prepare_host() { until [[ -s log ]]; do :; done; echo packages >>log; touch curl; }`
	for download, want := range map[string]string{
		`echo download >>log`: "download\npackages",
		`[[ -e curl ]] || ! echo no curl >>log || return; echo download >>log`: "no curl\npackages\ndownload",
	} {
		script := "download_release() { " + download + "; }; prepare_host_and_download; cat log"
		assert.Equal(t, want, shelltest.Run(t, "STATE=state", prepareSource, stubs, script))
	}
}

func TestADrainedAgentIsUncordonedBeforeItHasStayedUp(t *testing.T) {
	const stubs = `JOIN=(server) FAILURE='' LATER=''
		watch_start() { echo "watch for $STABLE_SECONDS"; ((STABLE_SECONDS == 0)) || FAILURE=$LATER; }
		report_failure() { [[ -z $FAILURE ]] || fail "$FAILURE"; }
		set_cordon() { echo "cordon $2 at ${APIS[*]:-the kubeconfig}"; }
		uncordon() { [[ -z $DRAINED ]] || echo uncordon; }`
	for change, want := range map[string]string{
		"DRAINED=true":                  "watch for 0\nuncordon\nwatch for 5",
		"DRAINED=true STABLE_SECONDS=0": "watch for 0\nuncordon\nwatch for 5",
		"DRAINED=true LATER=stops":      "watch for 0\nuncordon\nwatch for 5\ncordon \"true\" at server\nFAIL: stops",
		"DRAINED=true FAILURE=stops":    "watch for 0\nFAIL: stops",
		"DRAINED='' LATER=stops":        "watch for 0\nwatch for 5\nFAIL: stops",
		"DRAINED='' STABLE_SECONDS=0":   "watch for 0",
	} {
		assert.Equal(t, want, shelltest.Run(t, agentSource, stubs, change, "await_start"), change)
	}
}

func TestADrainNamesThePodsThatHoldIt(t *testing.T) {
	const stubs = `READY=True; load_node() { :; }; kube() { :; }
		list_pods() { PODS=$'pod shop db-0 uid-1 StatefulSet\npod shop web uid-2 ReplicaSet'; }`
	assert.Equal(t, "for 2 of the pods on a1 to be evicted: shop/db-0 shop/web",
		shelltest.Run(t, "ETC=etc DATA=data", kubeSource, evictSource, stubs, `evict_pods a1 || echo "$WAITING"`))
}

// Hosts keep these files across releases, so their names and their content never change.
func TestTheNotesOnAHostStayAsTheyAre(t *testing.T) {
	const stubs = `VERSION=v1.36.5+k3s1 REVISION=revision RENEWALS=2 RESTORATION=restoration OWNER_LIFE=life MUST_JOIN='' KUBELET_KUBECONFIG=''
		DOWNLOADS=$ROOT/downloads
		mkdir "$DOWNLOADS"; touch "$DOWNLOADS"/{k3s,install.sh}; echo "$VERSION" >"$DOWNLOADS/version"
		for stub in lock_own_host choose_join_mode before_stop stop_k3s write_start_condition write_settings start_k3s await_start; do eval "$stub() { :; }"; done
		is_installed() { false; }
		apply; cd "$STATE"; grep '' *`
	assert.Equal(t, `applied:revision
installed:v1.36.5+k3s1
owner:ours node life
renewals:2
restoration:restoration
started:life v1.36.5+k3s1`, shelltest.Run(t, emptyHost, applySource, serverSource, stubs))
}

func TestTheQuorumRule(t *testing.T) {
	for _, c := range []struct {
		voters, healthy, action string
		isAllowed               bool
	}{
		{"a", "a", "a stops", true},
		{"a", "a", "a leaves", false},
		{"a b", "a b", "b stops", false},
		{"a b", "a b", "b leaves", true},
		{"a b c", "a b c", "a stops", true},
		{"a b c", "a b", "a stops", false},
		{"a b c", "a b", "a leaves", false},
		{"a b c", "a b", "c stops", true},
		{"a b c", "a b", "c leaves", true},
		{"a b c d", "a b c", "a stops", false},
		{"a b c d", "a b c", "a leaves", true},
		{"a b c d e", "a b c d", "a stops", true},
		{"a b c d e", "a b c", "a stops", false},
	} {
		members := fmt.Sprintf("VOTERS=(%s) HEALTHY=(%s)", c.voters, c.healthy)
		answer := shelltest.Run(t, etcdSource, members, "keeps_quorum "+c.action+" && echo true || echo false")
		assert.Equal(t, fmt.Sprint(c.isAllowed), answer, "%+v", c)
	}
}

func TestOnlyHealthyVotersCount(t *testing.T) {
	const stubs = `APIS=(10.0.0.3 10.0.0.1)
		is_healthy() { [[ $1 != 10.0.0.3 ]]; }
		member() { echo -n "{\"ID\":$1,\"name\":\"s$1\",\"peerURLs\":[\"https://10.0.0.$1:2380\"]${2:-}}"; }
		ask_members() { echo "{\"members\":[$(member 1),$(member 2 ',"isLearner":true'),$(member 3)]}"; }`
	assert.Equal(t, "3 members, voters 10.0.0.1 10.0.0.3, healthy 10.0.0.1",
		shelltest.Run(t, etcdSource, stubs, `load_members; echo "${#MEMBER[@]} members, voters ${VOTERS[*]}, healthy ${HEALTHY[*]}"`))

	const madeUp = `ask_members() { echo '{"members":[{"name":"s1","peerURLs":["https://10.0.0.1:2380"]}]}'; }`
	assert.Contains(t, shelltest.Run(t, etcdSource, stubs, madeUp, "require_members"), "FAIL: etcd has no quorum")
}

// shrinkingCluster lists s1 alone. It also has the servers s2 and s3, of which s3 is dead, an agent, and a node that joined by hand.
const shrinkingCluster = `NAMES=(s1) ADDRESSES=(1) HEALTHY=(1 2)
	declare -A MEMBER=([1]=s1 [2]=s2 [3]=s3)
	try_kube() {
		OUTPUT=$'node|s1|v|life|true|1\nnode|s2|v|life|true|2\nnode|s3|v|life|true|3\nnode|a1|v|life||4\nnode|guest|v|||5'
	}
	load_node() { KUBELET_VERSION=v; }
	require_members() { :; }
	cordon() { :; }
	drain_node() { echo "drain $1"; }
	delete_node() { echo "delete $1"; }
	remove_member() { echo "remove ${MEMBER[$1]}"; unset "MEMBER[$1]"; }
	load_nodes`

func TestUnlistedNodesLeaveInASafeOrder(t *testing.T) {
	actions := shelltest.Run(t, etcdSource, reconcileSource, shrinkingCluster, "has_unlisted; remove_unlisted")
	assert.Equal(t, []string{"remove s3", "drain a1", "delete a1", "drain s2", "remove s2", "delete s2", "drain s3", "delete s3"}, strings.Split(actions, "\n"))
}

func TestADrainWaitsForAControllerManager(t *testing.T) {
	const stubs = `READY=True NODE_TAINTS=example.com/gpu TAINTS_AT=9 LOADS=0
		load_node() { ((++LOADS < TAINTS_AT)) || NODE_TAINTS+=' node.kubernetes.io/unschedulable'; }
		evict_pods() { echo "evict after $LOADS"; }`
	for change, want := range map[string]string{
		"TAINTS_AT=1":   "evict after 1",
		"TAINTS_AT=2":   "evict after 2",
		"READY=Unknown": "evict after 1",
		":":             "evict after 3",
	} {
		assert.Equal(t, want, shelltest.Run(t, "ETC=etc DATA=data", kubeSource, evictSource, stubs, change, "drain_node a"), change)
	}
}

func TestReadyIsFresh(t *testing.T) {
	const stubs = `STABLE_SECONDS=10 ROLE=server VERSION=v2 NEEDS_READY=true UNIT=k3s KUBELET_VERSION=v2 READY=True DRAINED='' HEARTBEAT=2020-01-01T00:00:05Z UP='1 minute ago'
		load_node() { :; }
		systemctl() { :; }
		unit_property() { [[ $1 == ActiveEnterTimestamp ]] && echo "$UP" || echo 'Wed 2020-01-01 00:00:00 UTC'; }`
	for change, want := range map[string]string{
		":":                              "ready",
		"HEARTBEAT=2019-12-31T23:59:59Z": "",
		"UP='2 seconds ago'":             "",
		"KUBELET_VERSION=v1":             "",
		"READY=False":                    "",
		"READY=False NEEDS_READY=false":  "ready",
	} {
		assert.Equal(t, want, shelltest.Run(t, serviceSource, stubs, change, "! is_ready || echo ready"), change)
	}
}

func TestAFailedStartNamesItsCause(t *testing.T) {
	const stubs = `UNIT=k3s VERSION=v2 ROLE=agent FAILURE='It stops.'; journalctl() { echo "$LOG"; seq 50; }`
	for log, want := range map[string]string{
		"flag provided but not defined: -max-pod":        "has no agent setting called: max-pod.",
		"Unknown flag --max-pod found in config.yaml":    "has no agent setting called: max-pod.",
		"level=fatal msg=the cause, long before its end": "FAIL: It stops. level=fatal msg=the cause, long before its end\n",
	} {
		assert.Contains(t, shelltest.Run(t, serviceSource, stubs, "LOG='"+log+"'; report_failure"), want)
	}
}

func TestARemovedServerDoesNotStart(t *testing.T) {
	const ask = `may_start && echo starts || echo stays down`
	assert.Equal(t, "starts\nstays down",
		shelltest.Run(t, emptyHost, serverSource, ask, `mkdir -p "$DB/etcd"; touch "$DB/etcd/tombstone"`, ask))
}

func TestAnAgentStartsAtBootOnlyForItsOwnNode(t *testing.T) {
	const stubs = `touch "$STATE/applied" "$JOIN_FILE"; echo ours node life >"$STATE/owner"
		systemctl() { echo starting; }
		k3s() { echo "$API"; }`
	for answer, want := range map[string]string{
		`{"labels":{"keelson/life":"life"}}`:  "starts",
		`{"labels":{"keelson/life":"later"}}`: "stays down",
		`{"labels":{}}`:                       "starts",
		"Error from server (NotFound): nodes": "stays down",
		"Unable to connect to the server":     "starts",
	} {
		assert.Equal(t, want, shelltest.Run(t, emptyHost, agentSource, stubs, "API='"+answer+"'; may_start && echo starts || echo stays down"), answer)
	}
}

func TestANodeThatAnotherHostHasHadIsTakenBack(t *testing.T) {
	const stubs = `REVISION=revision; echo revision >"$STATE/applied"
		is_installed() { :; }
		systemctl() { :; }
		load_node() { KUBELET_VERSION=v; }`
	for install, want := range map[string]string{"life": "", "": "", "later": "restarts"} {
		assert.Equal(t, want, shelltest.Run(t, emptyHost, applySource, stubs, "NODE_LIFE="+install, "! needs_restart || echo restarts"), install)
	}
}

func TestANodeOnAFormerHostIsNotReady(t *testing.T) {
	const stubs = `NAMES=(a1) LIVES=(life) OFFLINE=(false) VERSION=v NEEDS_READY=true
		has_stayed_up() { :; }
		has_heartbeat() { :; }
		try_kube() { OUTPUT="node|a1|v|$LABEL||10.0.0.4|||||True|"; }`
	const ask = `all_ready && echo ready || echo "$FAILURE"`
	assert.Equal(t, "ready", shelltest.Run(t, reconcileSource, stubs, "LABEL=life", ask))
	assert.Contains(t, shelltest.Run(t, reconcileSource, stubs, "LABEL=earlier", ask), "a1 has been taken over by a former host, last at 10.0.0.4")
}

func TestOnlyANewClusterIsFounded(t *testing.T) {
	const stubs = `PEERS='' JOINS=false IS_LEAD=true STALE=false MAY_FOUND=true OWNER_LIFE=life; join_server() { JOIN_MODE=join; }`
	for change, want := range map[string]string{
		":":                      "cluster-init: true",
		"PEERS=10.0.0.2":         "join",
		"MAY_FOUND=false":        "FAIL: has none of the cluster's data",
		`touch "$STATE/applied"`: "FAIL: has none of the cluster's data",
	} {
		assert.Contains(t, shelltest.Run(t, emptyHost, serverSource, stubs, change, `choose_join_mode; echo "$JOIN_MODE"`), want, change)
	}
}

func TestTheSnapshotFolderIsMade(t *testing.T) {
	assert.Equal(t, "700", shelltest.Run(t, emptyHost, restoreSource, serverSource, `OWNER_LIFE='' SNAPSHOT_DIR=$ROOT/backup/etcd; prepare_role; stat -c %a backup/etcd`))
}

func TestNothingIsUninstalledThroughABusyMount(t *testing.T) {
	const stubs = `K3S_FOLDERS=("$ROOT/kubelet")
		stop_pods() { :; }
		findmnt() { echo "$ROOT/kubelet/pods/volume"; }
		umount() { false; }
		printf '#!/bin/sh\ntouch uninstalled\n' >"$BIN/k3s-uninstall.sh"; chmod +x "$BIN/k3s-uninstall.sh"
		(remove_k3s) || ls`
	output := shelltest.Run(t, emptyHost, podsSource, uninstallSource, stubs)
	assert.Contains(t, output, "kubelet/pods/volume, so nothing was deleted")
	assert.NotContains(t, output, "uninstalled")
}

func TestARestoreThatFailsKeepsTheData(t *testing.T) {
	const stubs = `SNAPSHOT=/snapshot; mkdir -p "$DB/etcd"; echo precious >"$DB/etcd/member"
		timeout() { mkdir "$DB/etcd"; false; }
		(reset_cluster) || cat "$DB/etcd/member"`
	output := shelltest.Run(t, emptyHost, serverSource, restoreSource, stubs)
	assert.Contains(t, output, "FAIL: cannot restore /snapshot")
	assert.Contains(t, output, "precious")
}

func TestAMissingSnapshotStopsNoServer(t *testing.T) {
	const stubs = `lock_own_host() { :; }; stop_k3s() { echo halted; }; echo data >snapshot-1`
	assert.Equal(t, "halted", shelltest.Run(t, restoreSource, stubs, `SNAPSHOT=$ROOT/snapshot-1; stop_server`))
	output := shelltest.Run(t, restoreSource, stubs, `SNAPSHOT=$ROOT/snapshot-2; stop_server`)
	assert.Contains(t, output, "That folder holds: snapshot-1")
	assert.NotContains(t, output, "halted")
}

func TestAHostRefusesAVersionThatCannotFollow(t *testing.T) {
	for from, want := range map[string]string{
		"v1.36.9+k3s1":     "allowed",
		"v1.37.1-rc1+k3s1": "allowed",
		"v1.37.10+k3s1":    "cannot go back",
		"v1.35.9+k3s1":     "Go to v1.36 first",
	} {
		assert.Contains(t, shelltest.Run(t, skewSource, "VERSION=v1.37.1+k3s1; check_skew "+from+"; echo allowed"), want, from)
	}
}
