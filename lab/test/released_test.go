//go:build lab

package test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/internal/sorted"
)

// exportState returns the stack's state. In the folder that KEELSON_LAB_EXPORTS names, it also leaves NAME.json for other checks,
// with the lab's secrets shown, and the two files of a fixture: NAME.json.gz and NAME.yaml.
func (l *lab) exportState(name string) string {
	l.t.Helper()
	state := l.exec("pulumi", "stack", "export")
	if dir := os.Getenv("KEELSON_LAB_EXPORTS"); dir != "" {
		file, err := l.file.Text("")
		require.NoError(l.t, err)
		var packed bytes.Buffer
		writer := gzip.NewWriter(&packed)
		_, err = io.WriteString(writer, state)
		require.NoError(l.t, errors.Join(err, writer.Close()))
		for suffix, content := range map[string]string{
			".json": l.exec("pulumi", "stack", "export", "--show-secrets"), ".json.gz": packed.String(), ".yaml": file,
		} {
			require.NoError(l.t, os.WriteFile(filepath.Join(dir, name+suffix), []byte(content), 0o600))
		}
	}
	return state
}

const (
	commandType = "command:remote:Command"
	stashType   = "pulumi:index:Stash"
)

// harmlessChange is an operation that the current program may perform on a released state.
type harmlessChange struct {
	// name is a pattern for the resource's whole name.
	kind, name string
	op         apitype.OpType
	// inputs are the paths that an update may change, with all that is below them.
	inputs []string
	// runsNothing demands that the new step has no create command.
	runsNothing bool
	reason      string
}

// harmlessChanges lists all permitted operations. Everything else must stay the same, above all each machine, disk and
// address, and each node's preflight, whose replacement reinstalls the node.
var harmlessChanges = []harmlessChange{
	{
		kind: "pulumi:pulumi:StackReference", name: `last-outputs`, op: apitype.OpReadDiscard,
		reason: "it was a copy of the stack's own outputs, which the program now reads without storing them",
	},
	{
		kind: commandType, name: `k3s-.+-(attempt|halt|ready|vacate)|k3s-roster`, op: apitype.OpDelete,
		reason: "other steps do their work, and deleting them dials no host",
	},
	{
		kind: commandType, name: `k3s-.+-(prepare|etcd-membership)|k3s-reconcile`, op: apitype.OpCreate,
		reason: "on a node that is as the file says, they find nothing to do",
	},
	{
		kind: stashType, name: `k3s-(rollout|protection)`, op: apitype.OpCreate,
		reason: "they exist only in the state",
	},
	{
		kind: commandType, name: `k3s-.+-drain`, op: apitype.OpReplace, runsNothing: true,
		reason: "its triggers have a new form, and the node is not drained for that",
	},
	{
		kind: commandType, name: `k3s-.+-apply`, op: apitype.OpUpdate, inputs: []string{"stdin", "connection", "create", "delete", "logging"},
		reason: "a newer script runs, and restarts K3s only if the node's settings differ",
	},
	{
		kind: commandType, name: `proxmox\..+`, op: apitype.OpUpdate, inputs: []string{"stdin", "connection"},
		reason: "a newer script runs on the Proxmox host, and leaves alone what is set up",
	},
	{
		kind: stashType, name: `oci\.created|proxmox(-.+)?\.(created|size)`, op: apitype.OpCreate,
		reason: "they exist only in the state",
	},
	{
		kind: "proxmoxve:firewall/optionsLegacy:OptionsLegacy", name: `proxmox-.+`, op: apitype.OpUpdate, inputs: []string{"radv"},
		reason: "the guest may no longer send router advertisements, which takes effect while it runs",
	},
}

// plannedStep is a step of `pulumi preview --json`.
type plannedStep struct {
	Op                 apitype.OpType
	URN                resource.URN
	OldState, NewState struct{ Inputs map[string]any }
	DiffReasons        []string
	DetailedDiff       map[string]any
}

// changedInputs returns paths as exact as the provider gives them.
func (s plannedStep) changedInputs() []string {
	if len(s.DetailedDiff) > 0 {
		return sorted.Keys(s.DetailedDiff)
	}
	return s.DiffReasons
}

// check returns an error unless the step changes nothing, or is among the harmless changes.
func (s plannedStep) check() error {
	op := s.Op
	switch op {
	case apitype.OpSame, apitype.OpRead:
		return nil
	case apitype.OpCreateReplacement, apitype.OpDeleteReplaced:
		op = apitype.OpReplace
	}
	kind, name := string(s.URN.Type()), s.URN.Name()
	refuse := func(why string) error { return fmt.Errorf("%s of %s %s: %s", op, kind, name, why) }
	row := slices.IndexFunc(harmlessChanges, func(c harmlessChange) bool {
		return c.kind == kind && c.op == op && regexp.MustCompile(`^(`+c.name+`)$`).MatchString(name)
	})
	if row < 0 {
		return refuse(fmt.Sprintf("it is not known to be harmless; it changes %q", s.changedInputs()))
	}
	allowed := harmlessChanges[row]
	switch {
	case kind == commandType && op != apitype.OpUpdate && s.OldState.Inputs["delete"] != nil:
		return refuse("the old step's delete command would run")
	case allowed.runsNothing && s.NewState.Inputs["create"] != nil:
		return refuse("the new step's create command would run")
	case op != apitype.OpUpdate:
		return nil
	case len(s.changedInputs()) == 0:
		return refuse("the preview does not say what changes")
	}
	for _, path := range s.changedInputs() {
		if !slices.ContainsFunc(allowed.inputs, func(input string) bool { return isWithin(path, input) }) {
			return refuse(fmt.Sprintf("it changes %s, and only %q may change, as %s", path, allowed.inputs, allowed.reason))
		}
	}
	return nil
}

func isWithin(path, parent string) bool {
	return path == parent || strings.HasPrefix(path, parent+".") || strings.HasPrefix(path, parent+"[")
}

// newReleasedLab starts from a fixture's stack file and state. It has no hosts.
func newReleasedLab(t *testing.T, file string) *lab {
	t.Helper()
	l := newLab(t, "lab/test/"+file)
	state, err := filepath.Abs(strings.TrimSuffix(file, ".yaml") + ".json.gz")
	require.NoError(t, err)
	l.must("open", l.save())
	l.shell(`gzip -dc "$1" | pulumi stack import`, state)
	return l
}

// checkPreview returns an error for each step of a preview that may do harm.
func (l *lab) checkPreview() error {
	l.t.Helper()
	var preview struct{ Steps []plannedStep }
	require.NoError(l.t, json.Unmarshal([]byte(l.must("preview", l.save(), "--json")), &preview))
	require.Greater(l.t, len(preview.Steps), 10)
	var harms []error
	for _, step := range preview.Steps {
		harms = append(harms, step.check())
	}
	return errors.Join(harms...)
}

// TestReleasedStates previews the current program against each release's stored states. Fixtures are added, and never edited.
func TestReleasedStates(t *testing.T) {
	takeLane(t)
	files, err := filepath.Glob("testdata/released/*/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		t.Run(strings.TrimPrefix(file, "testdata/released/"), func(t *testing.T) {
			require.NoError(t, newReleasedLab(t, file).checkPreview())
		})
	}
	t.Run("a VM that changes in place is noticed", func(t *testing.T) {
		l := newReleasedLab(t, "testdata/released/1/proxmox-vms.yaml")
		l.file.Set("nodes.k3s-worker.memory", "3GiB")
		require.Regexp(t, `update of \S+VmLegacy proxmox-k3s-worker-1: it is not known to be harmless; it changes \["memory`, l.checkPreview())

		l.file.Set("proxmox.network.adminCidrs", []string{"192.168.1.0/24"})
		comment := l.report()
		t.Log("\n" + comment)
		require.Regexp(t, "(?s)firewall of `k3s-master`, .* admits `192.168.1.0/24` to `22,6443/tcp`.*no longer admits \\*\\*everyone", comment)
	})
	t.Run("changes in Oracle Cloud are noticed", func(t *testing.T) {
		l := newReleasedLab(t, "testdata/released/1/prod.yaml")
		l.file.Set("nodes.worker-a.memory", "5GiB")
		l.file.Set("oci.publicPorts", []int{80})
		l.file.Set("oci.loadBalancers.teleport.listeners.https.targetPort", 30444)
		harms := l.checkPreview()
		require.Regexp(t, `update of \S+Instance oci-worker-a: it is not known to be harmless; it changes \["shapeConfig.memoryInGbs"\]`, harms)
		require.Regexp(t, `update of \S+SecurityList oci-0213: it is not known`, harms)
		require.Regexp(t, `replace of \S+Backend oci-0213.teleport.443.worker-a: it is not known`, harms)

		// This state has no record of its settings, so the report takes its cautions from the steps.
		l.file.Set("oci.publicPorts", []int{80, 5432})
		l.file.Set("oci.adminCidrs", []string{"203.0.113.0/24", "198.51.100.0/24"})
		l.file.Set("argocd.revision", "next")
		l.file.Set("argocd.apps.root.prune", true)
		comment := l.report()
		t.Log("\n" + comment)
		require.Regexp(t, `(?s)WARNING.*starts to prune, and gets another revision.*opens 5432/tcp to everyone.*kept no record`, comment)
		require.Contains(t, comment, "admits `198.51.100.0/24` to `22/tcp`, `6443/tcp`")
	})
}

func TestHarmlessChangesHaveLimits(t *testing.T) {
	runs := struct{ Inputs map[string]any }{map[string]any{"create": "bash", "delete": "bash"}}
	const prefix = "urn:pulumi:test::keelson::keelson:k3s:Cluster$" + commandType + "::k3s-worker-"
	for wanted, step := range map[string]plannedStep{
		"delete command would run":         {Op: apitype.OpDelete, URN: prefix + "ready", OldState: runs},
		"old step's delete command":        {Op: apitype.OpDeleteReplaced, URN: prefix + "drain", OldState: runs},
		"create command would run":         {Op: apitype.OpCreateReplacement, URN: prefix + "drain", NewState: runs},
		"it changes triggers[0], and":      {Op: apitype.OpUpdate, URN: prefix + "apply", DetailedDiff: map[string]any{"stdin": nil, "triggers[0]": nil}},
		"does not say what changes":        {Op: apitype.OpUpdate, URN: prefix + "apply"},
		"apply: it is not known to be":     {Op: apitype.OpReplace, URN: prefix + "apply"},
		"preflight: it is not known to be": {Op: apitype.OpUpdate, URN: prefix + "preflight", DiffReasons: []string{"stdin"}},
	} {
		require.ErrorContains(t, step.check(), wanted)
	}
	require.NoError(t, plannedStep{Op: apitype.OpUpdate, URN: prefix + "apply", OldState: runs, DiffReasons: []string{"connection.host"}}.check())
	require.NoError(t, plannedStep{Op: apitype.OpReplace, URN: prefix + "drain"}.check())
}
