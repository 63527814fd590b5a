//go:build lab

package test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/lab/internal/stackfile"
	"github.com/keelson/keelson/stacks/outputs"
)

const commandTimeout = 40 * time.Minute

var (
	keepFailed   = flag.Bool("keep", false, "leave the lab of a failed test running")
	runLongSteps = flag.Bool("long", false, "also run the steps that are too long for CI")
)

// lab drives keelson-lab as a user does. Each has a sandbox of its own, so tests can run side by side.
type lab struct {
	t   *testing.T
	dir string
	// file is the stack file; edit it, then call up.
	file *stackfile.File
	// printed is everything that Pulumi has shown so far.
	printed *strings.Builder
	// env holds further KEELSON_LAB_ variables.
	env []string
}

// newLab starts from a stack file, given by its path in the checkout.
func newLab(t *testing.T, path string) *lab {
	t.Helper()
	file, err := stackfile.Read(filepath.Join("..", "..", path))
	require.NoError(t, err)
	dir, err := os.MkdirTemp("", "lab") //nolint:usetesting // Its path would be too long for a socket, and only root can clear it.
	require.NoError(t, err)
	l := &lab{t: t, dir: dir, file: file, printed: &strings.Builder{}}
	t.Cleanup(func() {
		if t.Failed() && *keepFailed {
			t.Logf("the lab is still running: KEELSON_LAB_DIR=%s", l.path())
			return
		}
		// Tests of what a destroy does run their own.
		_, err := l.try("down", "--skip-destroy")
		require.NoError(t, errors.Join(err, os.RemoveAll(dir)))
	})
	return l
}

// step runs a subtest on the same lab, and ends the whole test if it fails, as later steps build on it.
func (l *lab) step(name string, body func(t *testing.T, l *lab)) {
	l.t.Helper()
	if !l.t.Run(name, func(t *testing.T) {
		inner := *l
		inner.t = t
		body(t, &inner)
	}) {
		l.t.FailNow()
	}
}

// long marks a step that only `make test-slow` runs. The Makefile must list its test, and only other long steps may depend on it.
func long(body func(t *testing.T, l *lab)) func(t *testing.T, l *lab) {
	return func(t *testing.T, l *lab) {
		if !*runLongSteps {
			t.Skip("too long for CI; `make test-slow` runs it, and so does the flag -long")
		}
		body(t, l)
	}
}

// path returns a path in the running lab's folder.
func (l *lab) path(parts ...string) string {
	return filepath.Join(append([]string{l.dir, "running"}, parts...)...)
}

func (l *lab) command(ctx context.Context, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, "../../bin/keelson-lab", args...)
	command.Env, command.WaitDelay = append(os.Environ(), "KEELSON_LAB_DIR="+l.path()), time.Second
	command.Env = append(command.Env, l.env...)
	return command
}

// try runs keelson-lab, and returns its standard output. An error holds all that it printed.
func (l *lab) try(args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
	defer cancel()
	var stdout, stderr strings.Builder
	command := l.command(ctx, args...)
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Run(); err != nil {
		return stdout.String(), errors.Join(err, errors.New(stdout.String()+stderr.String()))
	}
	return strings.TrimSpace(stdout.String()), nil
}

func (l *lab) must(args ...string) string {
	l.t.Helper()
	output, err := l.try(args...)
	require.NoError(l.t, err, "keelson-lab %q", args)
	return output
}

// save writes the stack file, and returns its path.
func (l *lab) save() string {
	l.t.Helper()
	text, err := l.file.Text("")
	path := filepath.Join(l.dir, "Pulumi.test.yaml")
	require.NoError(l.t, cmp.Or(err, os.WriteFile(path, []byte(text), 0o600)))
	return path
}

// boot hands the stack file to the lab and starts the hosts that it expects, without running Pulumi.
func (l *lab) boot() {
	l.t.Helper()
	l.must("boot", l.save())
}

// up applies the stack file, and returns what Pulumi printed. The flags are those of `keelson-lab up`.
func (l *lab) up(flags ...string) string {
	l.t.Helper()
	output := l.must(append([]string{"up", l.save()}, flags...)...)
	l.printed.WriteString(output)
	return output
}

// upFails returns all that a failing `up` printed.
func (l *lab) upFails() string {
	l.t.Helper()
	output, err := l.try("up", l.save())
	require.Error(l.t, err, "up succeeded:\n%s", output)
	l.printed.WriteString(err.Error())
	return err.Error()
}

// exec runs a command as the operator.
func (l *lab) exec(args ...string) string {
	l.t.Helper()
	return l.must(append([]string{"exec", "--"}, args...)...)
}

func (l *lab) tryExec(args ...string) (string, error) {
	return l.try(append([]string{"exec", "--"}, args...)...)
}

func (l *lab) kubectl(args ...string) string {
	l.t.Helper()
	return l.exec(append([]string{"kubectl", "--request-timeout=60s"}, args...)...)
}

func (l *lab) outputs() (out outputs.Outputs) {
	l.t.Helper()
	decoder := json.NewDecoder(strings.NewReader(l.outputsText()))
	decoder.DisallowUnknownFields()
	require.NoError(l.t, decoder.Decode(&out))
	return out
}

// outputsByState maps the hash of a state file to the outputs that it holds.
var outputsByState sync.Map

// outputsText caches the outputs for each state. Tests read them often, and each start of Pulumi slowly derives the passphrase's key.
func (l *lab) outputsText() string {
	l.t.Helper()
	key := l.exec("sha256sum", l.path("state", ".pulumi", "stacks", "keelson", "test.json"))
	if text, ok := outputsByState.Load(key); ok {
		return text.(string)
	}
	text := l.exec("pulumi", "stack", "output", "--json", "--show-secrets")
	outputsByState.Store(key, text)
	return text
}

// tryOn runs a script as root on a host, given as the sshCommand output or as "ssh USER@ADDRESS".
// It checks no host key, as tests also log in to hosts that are not nodes, or that have been reinstalled.
func (l *lab) tryOn(sshCommand, script string) (string, error) {
	args := strings.Fields(withSSHOptions(sshCommand))
	return l.tryExec(append([]string{"sh", "-c", `printf '%s\n' "$0" | "$@" sudo bash -e`, script}, args...)...)
}

// withSSHOptions lets a command that starts with "ssh" accept any host key, and give up on a silent host.
func withSSHOptions(sshCommand string) string {
	return "ssh -q -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o ConnectTimeout=20 " + strings.Join(strings.Fields(sshCommand)[1:], " ")
}

func (l *lab) on(sshCommand, script string) string {
	l.t.Helper()
	output, err := l.tryOn(sshCommand, script)
	require.NoError(l.t, err, "%s: %s", sshCommand, script)
	return output
}

// readScript returns one of the scripts that set a host up as people have it.
func readScript(t *testing.T, name string) string {
	t.Helper()
	script, err := os.ReadFile("testdata/hosts/" + name)
	require.NoError(t, err)
	return string(script)
}

func (l *lab) runScript(sshCommand, name string) {
	l.t.Helper()
	l.on(sshCommand, readScript(l.t, name))
}

// reboot returns once the host has started K3s again.
func (l *lab) reboot(sshCommand string) {
	l.t.Helper()
	const thisBoot = "cat /proc/sys/kernel/random/boot_id"
	before := l.on(sshCommand, thisBoot+"; systemd-run -q --on-active=0.1 --timer-property=AccuracySec=1ms systemctl reboot")
	l.eventually("K3s runs after a reboot", func() bool {
		after, err := l.tryOn(sshCommand, "systemctl -q is-active k3s k3s-agent; "+thisBoot)
		return err == nil && after != before
	})
}

func (l *lab) eventually(what string, holds func() bool) {
	l.t.Helper()
	for deadline := time.Now().Add(8 * time.Minute); !holds(); time.Sleep(time.Second) {
		require.False(l.t, time.Now().After(deadline), "timed out waiting until %s", what)
	}
}

// requireReady checks that the cluster has exactly these nodes, in order of name, and that each is Ready.
func (l *lab) requireReady(names ...string) {
	l.t.Helper()
	listing := l.kubectl("get", "nodes", "-o",
		`jsonpath={range .items[*]}{.metadata.name}={.status.conditions[?(@.type=="Ready")].status}{.spec.unschedulable} {end}`)
	require.Equal(l.t, strings.Join(names, "=True ")+"=True", listing)
}

var changedResource = regexp.MustCompile(`(?m)^ *[-+~]+ +(\S+:\S+) (\S+) (created|updated|deleted|replaced)\b`)

// changes lists what an `up` did, each as "VERB TYPE NAME" with the last word of the type, such as "updated Domain libvirt-server".
func changes(printed string) (list []string) {
	for _, match := range changedResource.FindAllStringSubmatch(printed, -1) {
		list = append(list, match[3]+" "+match[1][strings.LastIndex(match[1], ":")+1:]+" "+match[2])
	}
	return list
}

// requireSettled checks that a refresh finds no drift, and that a preview shows no change before it or after it.
func (l *lab) requireSettled() {
	l.t.Helper()
	l.requireNoChange()
	l.requireNoDrift()
	l.requireNoChange()
}

// requireNoDrift refreshes the stack, and checks that this finds nothing.
func (l *lab) requireNoDrift() {
	l.t.Helper()
	l.exec("pulumi", "refresh", "--yes", "--skip-preview", "--diff", "--expect-no-changes")
}
