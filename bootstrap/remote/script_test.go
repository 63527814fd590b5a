package remote

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func rendered(t *testing.T, source, value string, secrets ...string) string {
	t.Helper()
	text, err := render(Script{Sources: []string{source}}.code(), map[string]string{"NODE": "node", "VALUE": value}, map[string][]string{"SECRETS": secretLines(secrets)}, "")
	require.NoError(t, err)
	return text
}

func runStep(t *testing.T, stdin string) (string, error) {
	t.Helper()
	command := exec.CommandContext(t.Context(), "bash", "-s", "--", "step", "1")
	command.Stdin = strings.NewReader(stdin)
	output, err := command.CombinedOutput()
	return string(output), err
}

func TestValuesStayText(t *testing.T) {
	const value = "it's $(exit 1) `false` \\\n# no comment\n  indented\n"
	output, err := runStep(t, rendered(t, `step() { printf %s "$VALUE"; }`, value))
	require.NoError(t, err)
	assert.Equal(t, value, output)

	_, err = render("", map[string]string{"NODE": "node", "VALUE": "a\x00b"}, nil, "")
	assert.ErrorContains(t, err, "NUL byte")
}

func TestAFailureShowsNoLineOfASecret(t *testing.T) {
	const secret = "first*[a]\r\nsecond&\\1"
	output, err := runStep(t, rendered(t, `step() { fail "saw $VALUE."; }`, secret, secret, ""))
	require.Error(t, err)
	assert.Equal(t, "keelson: node: saw [secret]\r\n[secret].\n", output)
}

func TestAFailingCommandEndsTheStepWithoutItsArguments(t *testing.T) {
	output, err := runStep(t, rendered(t, `step() { false canary; echo went on; }`, ""))
	require.Error(t, err)
	assert.Equal(t, "keelson: node: step stopped at: false\n", output)
}

func TestAScriptThatIsCutShortRunsNothing(t *testing.T) {
	whole := rendered(t, `step() { echo has run; }`, "value")
	for length := len(whole) - 2; length > 0; length -= 1 + (len(whole)-length)/8 {
		output, _ := runStep(t, whole[:length])
		assert.NotContains(t, output, "has run", length)
	}
}

func TestACommentRerunsNothing(t *testing.T) {
	assert.Equal(t, rendered(t, "step() {\n:\n}", ""), rendered(t, "# Why.\nstep() {\n\n  :\n}\n", ""))
}

// asUser has a script's head take itself for someone's but root's, with a function in place of sudo.
func asUser(launcher, sudo string) string {
	return "sudo() { " + sudo + "; }\nexec() { \"$@\"; exit; }\n" + strings.ReplaceAll(minify(launcher), "EUID", "1000")
}

func TestAUserRunsTheScriptThroughSudo(t *testing.T) {
	launcher := asUser(StepArgs{}.launcher(), `echo "sudo $1"; "${@:2}"`)
	output, err := runStep(t, launcher+rendered(t, `step() { echo has run; }`, ""))
	require.NoError(t, err)
	assert.Equal(t, "sudo -n\nhas run\n", output)
}

func TestTheFirstStepSaysHowToAllowSudo(t *testing.T) {
	launcher := asUser(StepArgs{isFirst: true}.launcher(), "false")
	output, err := runStep(t, launcher+rendered(t, `step() { echo has run; }`, ""))
	require.Error(t, err)
	assert.Regexp(t, `^keelson: .* cannot use sudo without a password. Allow it \(NOPASSWD:ALL\), or set ssh.user.\n$`, output)
}

func TestAStepThatHangsIsEndedAndSaysSo(t *testing.T) {
	launcher := asUser(StepArgs{}.launcher(), `"${@:2}"`)
	output, err := runStep(t, launcher+rendered(t, `step() { sleep 60; echo went on; }`, ""))
	require.Error(t, err)
	assert.Contains(t, output, "keelson: node: step took over 1 s. Run pulumi up again, or raise k3s.timeout.\n")
	assert.NotContains(t, output, "went on")
}

func TestAFailureStartsWithItsCause(t *testing.T) {
	output, err := runStep(t, rendered(t, `step() { echo "a tool saw $VALUE" >&2; fail $'the cause\nand its remedy'; }`, "canary", "canary"))
	require.Error(t, err)
	assert.Equal(t, "keelson: node: the cause\nand its remedy\na tool saw [secret]\n", output)

	output, err = runStep(t, rendered(t, `step() { STREAMS=true; echo "$UNSET"; }`, ""))
	require.Error(t, err)
	assert.Contains(t, output, "UNSET: unbound variable", "also a failure that names no cause shows its output")
}

func TestAStepThatStreamsShowsOnlyItsProgress(t *testing.T) {
	const source = `step() { echo noise >&2; progress "fetching $VALUE"; printf 'more noise' >&2; }`
	output, err := runStep(t, rendered(t, "STREAMS=true\n"+source, "canary", "canary"))
	require.NoError(t, err)
	assert.Equal(t, "... fetching [secret]\n... done\n", output)

	output, err = runStep(t, rendered(t, source, "canary"))
	require.NoError(t, err)
	assert.Equal(t, "... fetching canary\n... done\nnoise\nmore noise\n", output)
}

func TestAWaitIsReportedOnceItLasts(t *testing.T) {
	// Each attempt takes a second on the script's clock.
	const source = `sleep() { SECONDS=$((SECONDS + 1)); }
		is_done() { ((SECONDS < 4)) || WAITING='for the pods'; ((SECONDS >= VALUE)); }
		step() { SECONDS=0; WAITING='for the API' retry 99 is_done; }`
	for seconds, want := range map[string]string{"1": "", "8": "... waiting for the API\n... done\n", "60": "... waiting for the API\n... waiting for the pods\n... done\n"} {
		output, err := runStep(t, rendered(t, source, seconds))
		require.NoError(t, err)
		assert.Equal(t, want, output, seconds)
	}
}

func TestOnlyAScriptWithoutSecretsCanBeUnfiltered(t *testing.T) {
	script := Script{Unfiltered: true, Sources: []string{`step() { progress waiting; false canary; echo went on; }`}}
	text, err := render(script.code(), map[string]string{"NODE": "node"}, nil, "")
	require.NoError(t, err)
	output, err := runStep(t, text)
	require.Error(t, err)
	assert.Equal(t, "... waiting\nkeelson: node: step stopped at: false\n", output)

	assert.NotContains(t, script.code(), "print_masked")
	assert.Contains(t, script.With(Script{Secrets: pulumi.StringArray{pulumi.String("canary")}}).code(), "print_masked")
}
