//go:build lab

package test

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/internal/sorted"
)

var faultCount = flag.Int("faults", 1, "at how many seeded points to interrupt an update")

// trial is one update with one fault in it.
type trial struct {
	*lab
	random  *rand.Rand
	version string
	// victim is the address of a host that the edit concerns.
	victim string
}

// Four edits and five faults have no common factor, so twenty seeds meet every pair.
var (
	edits = []struct {
		name string
		// steps is the minimum number of host-changing steps that the edit starts.
		steps int
		make  func(tr *trial, seed int)
	}{
		{"first install", 3, func(tr *trial, _ int) {
			tr.exec("pulumi", "state", "unprotect", "--all", "--yes")
			tr.exec("pulumi", "destroy", "--yes", "--skip-preview")
		}},
		{"upgrade", 3, func(tr *trial, seed int) { tr.version = fmt.Sprintf("v1.36.%d+k3s1", 10+seed) }},
		{"rebuild of the workers", 2, func(tr *trial, seed int) { tr.file.Set("nodes.worker.generation", seed) }},
		{"rename of a worker", 1, renameSecondWorker},
	}
	faults = []struct {
		name string
		// arm runs before the update. It returns a function that injects the fault during the update, and one that cleans up afterwards.
		arm func(tr *trial) (inject, cleanUp func())
	}{
		{"SIGKILL", func(tr *trial) (func(), func()) { return tr.signal("KILL"), func() {} }},
		{"a corrupt download", corruptDownload},
		{"a reboot", func(tr *trial) (func(), func()) {
			return func() { tr.must("host", "off", tr.victim); tr.must("host", "on", tr.victim) }, func() {}
		}},
		{"SIGINT", func(tr *trial) (func(), func()) { return tr.signal("INT"), func() {} }},
		{"a cut link", func(tr *trial) (func(), func()) {
			return func() {
				tr.must("host", "cut", tr.victim)
				time.Sleep(time.Duration(5+tr.random.IntN(60)) * time.Second)
				tr.must("host", "mend", tr.victim)
			}, func() {}
		}},
	}
)

func renameSecondWorker(tr *trial, seed int) {
	nodes := tr.file.Get("nodes").(map[string]any)
	for name := range nodes {
		if strings.HasPrefix(name, "second-") {
			delete(nodes, name)
		}
	}
	nodes[fmt.Sprint("second-", seed)] = map[string]any{"role": "agent", "address": "192.168.50.22", "dataDisks": tr.file.Get("nodes.worker.dataDisks")}
	tr.file.Set("nodes.worker.count", 1)
	tr.victim = "192.168.50.22"
}

// signal returns a function that signals the update's process group, as a terminal or a CI runner does.
func (tr *trial) signal(name string) func() {
	return func() { tr.exec("bash", "-c", "kill -"+name+` -- "-$(cat ../pulumi.pid)"`) }
}

func corruptDownload(tr *trial) (inject, cleanUp func()) {
	binary := tr.path("mirror", "k3s", tr.version, "k3s")
	whole, err := os.ReadFile(binary)
	require.NoError(tr.t, err)
	require.NoError(tr.t, os.WriteFile(binary, whole[:tr.random.IntN(len(whole))], 0o600))
	return func() {}, func() { require.NoError(tr.t, os.WriteFile(binary, whole, 0o600)) }
}

var hostStepStarts = regexp.MustCompile(`-(prepare|apply) (creating|updating|deleting)[a-z ]* \(0s\)`)

// upInterrupted injects a fault soon after a step has started. It returns the update's output.
func (tr *trial) upInterrupted(step int, inject func()) string {
	ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
	defer cancel()
	command := tr.command(ctx, "exec", "--", "setsid", "-w", "sh", "-c", "echo $$ >../pulumi.pid; exec pulumi up --yes --skip-preview 2>&1")
	output, err := command.StdoutPipe()
	require.NoError(tr.t, err)
	require.NoError(tr.t, command.Start())
	var printed strings.Builder
	for lines := bufio.NewScanner(output); lines.Scan(); {
		printed.WriteString(lines.Text() + "\n")
		if hostStepStarts.MatchString(lines.Text()) {
			if step--; step == -1 {
				time.Sleep(time.Duration(tr.random.IntN(800)) * time.Millisecond)
				inject()
			}
		}
	}
	tr.t.Logf("the interrupted update ended with: %v", command.Wait())
	if step >= 0 {
		require.Contains(tr.t, printed.String(), "does not match its checksum", "the update ended before the fault")
	}
	return printed.String()
}

// TestFaults interrupts updates, and recovers as docs/operations.md says.
func TestFaults(t *testing.T) {
	takeLane(t)
	l := newLab(t, "lab/test/testdata/existing.yaml")
	l.file.Set("argocd", nil)
	l.file.Set("k3s.timeout", "2m")
	l.boot()
	l.step("a second update is locked out", func(t *testing.T, l *lab) {
		tr := &trial{lab: l, random: rand.New(rand.NewPCG(0, 0))}
		tr.upInterrupted(0, func() {
			_, err := l.tryExec("pulumi", "up", "--yes", "--skip-preview")
			assert.ErrorContains(t, err, "the stack is currently locked")
		})
		for _, host := range []string{worker1SSH, worker2SSH} {
			l.on(host, "echo kept >/mnt/data/ledger; sync /mnt/data/ledger /mnt/data")
		}
	})
	version := "v1.36.5+k3s1"
	for seed := range *faultCount {
		edit, fault := edits[seed%len(edits)], faults[seed%len(faults)]
		l.step(strconv.Itoa(seed)+": "+fault.name+" during the "+edit.name, func(t *testing.T, l *lab) {
			tr := &trial{lab: l, random: rand.New(rand.NewPCG(uint64(seed), 1)), version: version}
			tr.victim = []string{"192.168.50.11", "192.168.50.21"}[tr.random.IntN(2)]
			edit.make(tr, seed+1)
			version = tr.version
			l.file.Set("k3s.version", version)
			l.boot()
			inject, cleanUp := fault.arm(tr)
			printed := tr.upInterrupted(tr.random.IntN(edit.steps), inject)
			cleanUp()
			if fault.name == "a corrupt download" {
				require.Contains(t, printed, "does not match its checksum")
			}
			if fault.name == "SIGKILL" {
				l.exec("pulumi", "cancel", "--yes")
				l.exec("pulumi", "refresh", "--yes", "--skip-preview", "--clear-pending-creates")
			}
			l.up()
			tr.requireHealthy()
		})
	}
}

func (tr *trial) requireHealthy() {
	nodes := tr.outputs().Nodes
	require.Len(tr.t, nodes, 3)
	tr.requireReady(sorted.Keys(nodes)...)
	assert.Equal(tr.t, strings.TrimSpace(strings.Repeat(tr.version+" ", 3)), tr.kubectl("get", "nodes", "-o", "jsonpath={.items[*].status.nodeInfo.kubeletVersion}"))
	for _, host := range []string{worker1SSH, worker2SSH} {
		assert.Equal(tr.t, "kept", tr.on(host, "systemctl -q is-active k3s-agent; cat /mnt/data/ledger"))
	}
	tr.requireNoChange()
}
