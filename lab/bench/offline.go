package main

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/keelson/keelson/lab/internal/run"
)

// These measures need no host.

func (b *bench) check() error {
	const head = "config:\n  keelson:k3s: {version: v1.36.5+k3s1}\n  keelson:nodes:\n    server: {role: server, address: 10.50.0.2}\n"
	path := filepath.Join(b.dir, "Pulumi.check.yaml")
	measure := func(nodes string, judge func(error) error) (samples, error) {
		if err := run.WriteFile(path, head+nodes, 0o600); err != nil {
			return nil, err
		}
		return b.repeat(func() error { return judge(run.Quietly(b.ctx, "../bin/keelson", "check", path)) })
	}
	listed := func(count int) (samples, error) {
		var nodes strings.Builder
		for i := range count - 1 {
			fmt.Fprintf(&nodes, "    n%d: {role: agent, address: 10.50.%d.%d}\n", i, 1+i/200, 1+i%200)
		}
		return measure(nodes.String(), func(err error) error { return err })
	}
	small, smallErr := listed(200)
	large, largeErr := listed(2000)
	huge, err := measure("    worker: {role: agent, count: 1000000000, address: 10.50.1.1}\n", func(err error) error {
		if err == nil || !strings.Contains(err.Error(), "worker.count") {
			return errors.Join(errors.New("a count of a billion was not refused"), err)
		}
		return nil
	})
	if err := cmp.Or(smallErr, largeErr, err); err != nil {
		return err
	}
	ratioRow("`keelson check`, 2,000 nodes against 200", large, small, 10)
	row("`keelson check`, a count of a billion", huge.String(), "refused", "within a second", huge.median() < 1)
	return nil
}

func (b *bench) emptyPreviews() error {
	for _, provider := range []string{"existing", "libvirt", "oci", "proxmox"} {
		var plainTimes, quickTimes [2]samples
		plain := func() error { return b.do("pulumi", "preview") }
		quick := func() error { return b.do("env", "PULUMI_SKIP_CHECKPOINTS=true", "pulumi", "preview") }
		if err := b.inLab("open", stack{file: provider, agents: 1}, func() (err error) {
			err = plain() // This one may build the libvirt plugin.
			for i, nodes := range []int{20, 200} {
				if err = cmp.Or(err, b.resize(nodes)); err == nil {
					quickTimes[i], err = b.repeat(quick)
				}
				if err == nil {
					err = plainTimes[i].take(plain) // Once, as it takes minutes.
				}
			}
			return err
		}); err != nil {
			return fmt.Errorf("%s: %w", provider, err)
		}
		ratioRow("Preview of an empty stack on "+provider+", 200 nodes against 20", plainTimes[1], plainTimes[0], 12)
		ratioRow("… with `PULUMI_SKIP_CHECKPOINTS`", quickTimes[1], quickTimes[0], 12)
	}
	return nil
}

//go:embed pretend.sh
var pretendScript string

// settledPreviews makes its states with a plugin that dials nobody, and previews them with the lab's usual one.
func (b *bench) settledPreviews() error {
	times := map[int]samples{}
	preview := func() error { return b.do("pulumi", "preview", "--expect-no-changes") }
	pretend := func() error {
		return b.do("bash", "-c", pretendScript, "pretend", b.dir+"/bin")
	}
	return b.inLab("open", oneServer(2), func() (err error) {
		for _, nodes := range []int{50, 500} {
			if err = cmp.Or(b.resize(nodes), pretend()); err == nil {
				times[nodes], err = b.repeat(preview)
			}
			if err != nil {
				return err
			}
		}
		ratioRow("Preview with no change, 500 nodes against 50", times[500], times[50], 12)
		peak, err := b.programMemory(preview)
		if err == nil {
			row("The program's memory at 500 nodes", "", fmt.Sprintf("%d MB", peak), "under 300 MB", peak < 300)
		}
		return err
	})
}

// programMemory returns the most that the Pulumi program held during an action, in MB.
func (b *bench) programMemory(action func() error) (peak int, _ error) {
	done := make(chan error)
	go func() { done <- action() }()
	for {
		select {
		case err := <-done:
			if err == nil && peak == 0 {
				err = errors.New("the program's process was not seen")
			}
			return peak, err
		case <-time.After(50 * time.Millisecond):
		}
		processes, _ := filepath.Glob("/proc/[0-9]*")
		for _, process := range processes {
			if commandLine, _ := os.ReadFile(process + "/cmdline"); strings.HasPrefix(string(commandLine), b.dir+"/lab/project/program") {
				status, _ := os.ReadFile(process + "/status")
				_, rest, _ := strings.Cut(string(status), "VmHWM:")
				var kibibytes int
				_, _ = fmt.Sscan(rest, &kibibytes)
				peak = max(peak, kibibytes*1024/1e6)
			}
		}
	}
}
