package host

import (
	"fmt"
	"os/user"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/internal/shelltest"
)

// configured runs steps on a host below the test's folder. There `file PATH TEXT [MODE [UNITS]]` lists a file, and `up` is one update.
func configured(t *testing.T, steps string) string {
	t.Helper()
	self, err := user.Current()
	require.NoError(t, err)
	const stubs = `RECORDS=$ROOT/records MODULES_FILE=$ROOT/modules SYSCTLS_FILE=$ROOT/sysctls KERNEL_SETTINGS=$ROOT/sys LIFE=life OWNER_LIFE=life TIMEOUT=5
		lock_own_host() { :; }
		install_packages() { :; }
		find_firewall() { :; }
		modprobe() { [[ $1 != absent ]]; }
		systemctl() { [[ $1 != show ]] || { [[ $4 == stopped ]] && echo inactive || echo active; }; }
		control_unit() { echo "$*"; [[ ! -e broken ]]; }
		empty() { PACKAGES=() MODULES=() SYSCTLS=() SERVICES=() COMMANDS=() FILES=() FILE_CONTENTS=() FILE_MODES=() FILE_OWNERS=() FILE_RESTARTS=(); }
		file() { FILES+=("$ROOT/$1") FILE_CONTENTS+=("$(printf %s "$2" | base64)") FILE_MODES+=("${3:-0644}") FILE_OWNERS+=("$OWNER") FILE_RESTARTS+=("${4:-}"); }
		up() { configure; empty; }
		failing_up() { set +e; (set -e; configure); set -e; empty; }
		empty`
	return shelltest.Run(t, prepareSource, configureSource, "OWNER="+self.Uid, stubs, steps)
}

func TestAFileThatLeavesGivesWayToTheOneThatWasThere(t *testing.T) {
	assert.Equal(t, "second 600\ntheirs 640\nno new file", configured(t, `printf theirs >old; chmod 640 old
		show() { echo "$(<old) $(stat -c %a old)"; }
		file old first; file deep/new new; up
		file old second 0600; file deep/new new; up; show
		up; show; [[ -e deep/new ]] || echo no new file`))
}

func TestALinkComesBackAndItsTargetIsNeverWritten(t *testing.T) {
	assert.Equal(t, "ours theirs\ntarget", configured(t, `printf theirs >target; ln -s target link
		file link ours; up; echo "$(<link) $(<target)"
		on_removal_host_settings; readlink link`))
}

func TestAFileIsWrittenByteForByte(t *testing.T) {
	assert.Equal(t, "same", configured(t, `text=$'$(touch ran) "a" \'b\' \\n ’\r\n\n  '
		file 'a $(name) *' "$text"; up
		printf %s "$text" | cmp - 'a $(name) *' && [[ ! -e ran ]] && echo same`))
}

func TestAFolderIsNotReplaced(t *testing.T) {
	assert.Contains(t, configured(t, `mkdir folder; file folder text; up`), "/folder, which is a folder or a device there")
}

func TestAUnitRestartsOnceForEachChangeOfItsFiles(t *testing.T) {
	assert.Equal(t, "restart daemon\nunchanged\nrestart daemon\nchanged\nrestart daemon", configured(t, `
		both() { file a "$1" 0644 'daemon stopped'; file b "$1" 0644 daemon; up; }
		both one; both one; echo unchanged; both two; echo changed; up`))
}

func TestARestartThatHasFailedIsStillOwed(t *testing.T) {
	output := configured(t, `touch broken; file a one 0644 daemon; failing_up; rm broken; file a one 0644 daemon; up`)
	assert.Regexp(t, `^restart daemon\nFAIL: cannot restart daemon .*\nrestart daemon$`, output)
}

func TestASysctlThatLeavesGetsItsEarlierValue(t *testing.T) {
	assert.Equal(t, "3 4\nnet.eth0/7.size=3 4\n1\ngone", configured(t, `mkdir -p sys/net/eth0.7; echo 1 >sys/net/eth0.7/size
		SYSCTLS=(net.eth0/7.size=2); up
		SYSCTLS=('net.eth0/7.size=3 4'); up; cat sys/net/eth0.7/size sysctls
		up; cat sys/net/eth0.7/size; [[ -e sysctls ]] || echo gone`))
}

func TestWhatTheKernelLacksIsNamedAndNotKeptForTheNextBoot(t *testing.T) {
	assert.Regexp(t, `^FAIL: has no sysctl vm.absent\. .*\nFAIL: cannot load the module absent .*\nrecords$`,
		configured(t, `SYSCTLS=(vm.absent=1); failing_up; MODULES=(absent); failing_up; ls`))
}

func TestAModuleThatLeavesIsNotLoadedAtTheNextBoot(t *testing.T) {
	assert.Equal(t, "b\na\nb\nrecords", configured(t, `MODULES=(b a); up; cat modules; MODULES=(b); up; cat modules; up; ls`))
}

func TestACommandRunsOnceForEachTextAndInstallation(t *testing.T) {
	const say = `say() { local word; for word; do COMMANDS+=("printf $word >>$ROOT/said"); done; up; printf . >>said; };`
	for steps, want := range map[string]string{
		"say a; say a":                               "a..",
		"say a; say a b":                             "a.b.",
		"say a a":                                    "aa.",
		"say a; say b; say a":                        "a.b.a.",
		"say a; LIFE=new OWNER_LIFE=new; say a":      "a.a.",
		"LIFE=new; say a; on_start_host_settings":    ".a",
		"say a; on_start_host_settings":              "a.",
		"say a; COMMANDS=(false); failing_up; say a": "a.a.",
	} {
		assert.Regexp(t, `(^|\n)`+want+`$`, configured(t, say+steps+"; cat said"), steps)
	}
}

func TestAFailingCommandShowsItsOutputAndStopsTheRest(t *testing.T) {
	output := configured(t, `COMMANDS=(true $'echo out; echo err >&2\nfalse | cat\necho unseen' "touch $ROOT/later"); failing_up; ls`)
	assert.Equal(t, "out\nerr\nFAIL: command 2 of host.run ended with status 1; its output follows. It starts with: echo out; echo err >&2\nrecords", output)
	assert.Contains(t, configured(t, `TIMEOUT=0.1 COMMANDS=('sleep 5'); up`), "command 1 of host.run took over 0.1 s")
}

func TestAReinstallGetsItsFilesAgain(t *testing.T) {
	assert.Equal(t, "key", configured(t, `file k3s/registry.key key; up; rm -r k3s; on_start_host_settings; cat k3s/registry.key`))
}

func TestCredentialsAreMaskedByLineAndByValue(t *testing.T) {
	masks := Settings{Credentials: []string{"[login]\r\n  password = \"hunter22\"\n}\n", "pin\n", "\x00\xff"}}.Masks()
	assert.Equal(t, fmt.Sprint(pulumi.ToStringArray([]string{`password = "hunter22"`, "hunter22", "[login]", "pin"})), fmt.Sprint(masks))
}

func TestAServiceMustStayUp(t *testing.T) {
	for name, test := range map[string]struct{ atStart, later, wanted string }{
		"it runs":                     {"shown[InvocationID]=1", ":", "up"},
		"it dies":                     {"shown[InvocationID]=1", "shown[Result]=exit-code", "journal"},
		"it is started over and over": {"shown[InvocationID]=1", "shown[InvocationID]=2", "journal"},
		"it is skipped":               {"shown[ConditionResult]=no", ":", "journal"},
	} {
		assert.Equal(t, test.wanted, shelltest.Run(t, configureSource, `declare -A shown=([InvocationID]='' [Result]=success [ConditionResult]=yes)
			systemctl() { echo "${shown[$3]}"; }
			journalctl() { echo journal; }`,
			"timeout() { "+test.atStart+"; }", "sleep() { "+test.later+"; }",
			"if control_unit enable --now daemon; then echo up; fi"), name)
	}
}
