package k3s

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/internal/mocks"
	"github.com/keelson/keelson/internal/shelltest"
	"github.com/keelson/keelson/internal/yamltext"
)

func drill(a *Args) { a.Drill = true }

func newStack() *mocks.World { return &mocks.World{Outputs: fixedPasswords} }

func TestANewStackRestoresWithTheGivenToken(t *testing.T) {
	hash := strings.Repeat("ab", 32)
	args := newArgs(3, 1).edited(restore, withToken("K10"+hash+"::server:the-kept-one"))
	recovered := initialized(t, args)
	assert.Equal(t, strings.Fields("k3s-s1-stop-k3s k3s-restore k3s-s1-apply k3s-credentials k3s-s2-apply k3s-s3-apply k3s-a1-apply"),
		dialledOf(recovered, "snapshot", "stop-k3s", "restore", "apply", "credentials"))
	assert.Equal(t, hash, valueIn(recovered, "k3s-restore", "CA_HASH"))
	assert.Equal(t, "true", valueIn(recovered, "k3s-restore", "ORIGINAL_MUST_BE_GONE"))
	assert.Equal(t, "the-kept-one", valueIn(recovered, "k3s-s1-apply", "TOKEN"))
	assert.Equal(t, "false", valueIn(recovered, "k3s-s1-apply", "MAY_FOUND"))
	assert.Equal(t, "etcd-snapshot-name: restored-k3s-id", valueIn(recovered, "k3s-s3-apply", "OVERRIDES"))
	requireSettled(t, recovered, args)
	requireSettled(t, recovered, args.edited(withToken(""), func(a *Args) { a.Snapshot = "" }))
}

func TestAFailedRecoveryIsTakenUp(t *testing.T) {
	args := newArgs(1, 1).edited(restore, withToken("right"))
	corrected := up(t, upFailingAt(t, newStack(), args.edited(withToken("wrong")), "k3s-restore"), args)
	assert.NotContains(t, scriptOf(corrected, "k3s-restore"), "wrong")

	resumed := up(t, upFailingAt(t, newStack(), args, "k3s-s1-apply"), args)
	assert.NotContains(t, resumed.Dialled, "k3s-restore")
	assert.Contains(t, valueIn(resumed, "k3s-s1-apply", "OVERRIDES"), "restored-")

	afresh := up(t, upFailingAt(t, newStack(), args, "k3s-restore"), newArgs(1, 1))
	assert.Equal(t, "true", valueIn(afresh, "k3s-s1-apply", "MAY_FOUND"))
	assert.Empty(t, valueIn(afresh, "k3s-s1-apply", "OVERRIDES"))
}

func TestADrillHasNoTokenOfTheOriginalsAndTakesNoSnapshot(t *testing.T) {
	args := newArgs(1, 1).edited(restore, drill, withToken("the-originals"))
	held := initialized(t, args)
	assert.Contains(t, scriptOf(held, "k3s-restore"), "the-originals")
	assert.Contains(t, scriptOf(held, "k3s-restore"), "ValidatingAdmissionPolicy")
	assert.NotContains(t, scriptOf(held, "k3s-s1-apply")+scriptOf(held, "k3s-a1-apply"), "the-originals")
	assert.Equal(t, "etcd-s3: false\netcd-disable-snapshots: true", valueIn(held, "k3s-s1-apply", "OVERRIDES"))
	requireSettled(t, held, args)
	assert.NotContains(t, up(t, held, args.edited(upgrade)).Dialled, "k3s-snapshot")

	next := up(t, held, args.edited(withToken("rotated-since"), func(a *Args) { a.Restoration = "second" }))
	assert.Regexp(t, `(?m)^PASSWORDS=.*rotated-since`, scriptOf(next, "k3s-restore"))
	assert.Equal(t, "server-password", valueIn(next, "k3s-s1-apply", "TOKEN"))
}

func TestRefusalsOfARecovery(t *testing.T) {
	args := newArgs(1, 0)
	recovers := args.edited(restore, withToken("kept"))
	for want, c := range map[string]struct {
		last *mocks.World
		args Args
	}{
		"keelson:k3s.token: is missing, and a new stack can open a snapshot only with the server token that its cluster had": {newStack(), args.edited(restore)},
		"keelson:k3s.restore: is missing, and a drill begins with a snapshot; name one":                                      {newStack(), args.edited(drill)},
		"keelson:k3s.restore: there is no snapshot at /nowhere/nightly on this machine; give its path from the folder of Pulumi.yaml": {
			newStack(), recovers.edited(func(a *Args) { a.SnapshotFile = "/nowhere/nightly" }),
		},
		"keelson:k3s.drill: is true, and this stack has a cluster that is no drill; remove it, and hold the drill in a new stack": {initialized(t, args), args.edited(drill)},
		"keelson:k3s.drill: is not set, and this stack is a drill, which cannot become the real cluster":                          {initialized(t, recovers.edited(drill)), recovers},
	} {
		assert.ErrorContains(t, c.last.Next().Run(program(c.args)), want)
	}
}

func TestASnapshotComesBeforeEachChangeOfTheServers(t *testing.T) {
	args := newArgs(3, 2)
	running := initialized(t, args)
	assert.NotContains(t, running.Dialled, "k3s-snapshot")
	for name, c := range map[string]struct {
		change edit
		takes  bool
	}{
		"upgrade": {upgrade, true}, "setting": {set("s2", "debug", true), true}, "new server": {add("s4", 14, true), true},
		"removed server": {remove("s3"), true}, "rebuilt server": {rebuild("s1"), true}, "renamed server": {rename("s2", "s9"), true},
		"agent's setting": {set("a1", "debug", true), false}, "removed agent": {remove("a2"), false}, "restore": {restore, false},
		"turned off": {func(a *Args) { a.Version, a.SnapshotsBeforeChanges = laterVersion, new(0) }, false},
	} {
		t.Run(name, func(t *testing.T) {
			steps := dialledOf(up(t, running, args.edited(c.change)), "snapshot", "drain", "prepare", "apply", "reconcile")
			assert.Equal(t, c.takes, steps[0] == "k3s-snapshot")
			assert.NotContains(t, steps[1:], "k3s-snapshot")
		})
	}
	rebuilt := up(t, running, args.edited(rebuild("s1")))
	assert.Equal(t, "10.0.0.12", rebuilt.Input("command:remote:Command k3s-snapshot", "connection.host"), "it must outlast the change")
}

func TestOneSnapshotServesAllAttemptsAtAChange(t *testing.T) {
	args := newArgs(3, 0)
	running := initialized(t, args)
	edited := args.edited(set("s2", "debug", true))
	assert.NotContains(t, up(t, upFailingAt(t, running, edited, "k3s-s2-apply"), edited).Dialled, "k3s-snapshot")

	failed := upFailingAt(t, running, edited, "k3s-snapshot")
	assert.Empty(t, dialledOf(failed, "prepare", "apply"))
	assert.Contains(t, up(t, failed, edited).Dialled, "k3s-snapshot")
	undone := up(t, failed, args)
	assert.NotContains(t, undone.Dialled, "k3s-snapshot")
	requireSettled(t, undone, args)
}

func TestASnapshotBeforeAChangeYieldsToRepairs(t *testing.T) {
	config, err := yamltext.Marshal(map[string]any{"etcd-s3": true})
	require.NoError(t, err)
	host := `KEEP=2 ADDRESS=a APIS=(a b); has_our_k3s() { :; }; timeout() { "${@:2}"; }; echo '` + config + `' >"$ETC/config.yaml"
		load_members() { HEALTHY=(a b); }
		saved() { echo 'level=info msg="Snapshot before-change-ours-1 saved."'; }`
	for stubs, want := range map[string]string{
		`k3s() { saved; saved; }`:                                 "snapshot=before-change-ours-1\nserver=a",
		`k3s() { [[ $* == *--etcd-s3=false ]] && saved; }`:        "snapshot=before-change-ours-1\nserver=a\nnot-uploaded=true",
		`k3s() { [[ $* == *https://b:* ]] && saved && saved; }`:   "snapshot=before-change-ours-1\nserver=b",
		`k3s() { echo asked >&2; }; load_members() { return 1; }`: "",
		`k3s() { echo no space left; return 1; }`: "FAIL: no server has taken a snapshot, so none was changed. Make room in the snapshot folder, " +
			"or set k3s.snapshots.beforeChanges to 0 to go on without one. K3s says: no space left",
	} {
		assert.Equal(t, want, shelltest.Run(t, emptyHost, etcdSource, changeSnapshotSource, host, stubs, "snapshot_before_change"), stubs)
	}
}

func TestFixedSettingsAreReadFromTheSnapshot(t *testing.T) {
	const host = `DB=$ROOT; mkdir -p etcd/member/snap
		FIXED=('k3s.podCidr cluster-cidr 10.42.0.0/16 10.42.0.0/16' 'k3s.serverConfig.secrets-encryption secrets-encryption false false')
		snapshot() { printf '\0\nk3s.io/node-args\x12\n\x01%s\0"args":["server","--cluster-cidr","a pod"]' "$1" >etcd/member/snap/db; }`
	const refusal = "FAIL: the snapshot's cluster was created with other settings, which cannot change. Set "
	for flags, want := range map[string]string{
		`["server"]`: "",
		`["server","--cluster-cidr","10.42.0.0/16","--node-label","a=\"]"]`:   "",
		`["agent","--cluster-cidr","10.9.0.0/16"]`:                            "",
		`["server","--cluster-cidr","10.9.0.0/16"]`:                           refusal + "k3s.podCidr to 10.9.0.0/16 (it is 10.42.0.0/16); and run pulumi up.",
		`["server","--secrets-encryption","--debug"]`:                         refusal + "k3s.serverConfig.secrets-encryption to true (it is false); and run pulumi up.",
		`["server","--secrets-encryption-provider","aescbc","--tls-san","x"]`: "",
	} {
		assert.Equal(t, want, shelltest.Run(t, etcdSource, recoverySource, host, "snapshot '"+flags+"'; check_fixed_settings"), flags)
	}
}

func TestARestoreThatWasKilledIsTakenBack(t *testing.T) {
	const host = `systemctl() { :; }; DB=$DATA/server/db; mkdir -p "$DB" "$DATA/server/tls"; echo own >"$DATA/server/tls/ca"
		reset() { back_up_data; mkdir -p "$DB/etcd"; echo foreign | tee "$DB/etcd/member" >"$DATA/server/tls/ca"; }`
	const withData = `mkdir "$DB/etcd"; echo precious >"$DB/etcd/member"`
	const show = `roll_back_restore; roll_back_restore; cat "$DATA/server/tls/ca"; cat "$DB/etcd/member" 2>/dev/null || true`
	assert.Equal(t, "own\nprecious", shelltest.Run(t, emptyHost, restoreSource, host, withData, "reset; reset", show))
	assert.Equal(t, "own", shelltest.Run(t, emptyHost, restoreSource, host, "reset", show))
}
