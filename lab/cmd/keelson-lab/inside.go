package main

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"

	"github.com/keelson/keelson/lab/internal/run"
	"github.com/keelson/keelson/lab/internal/tools"
	"github.com/keelson/keelson/lab/internal/world"
)

// inside runs the part of a command that belongs in the sandbox.
func (l *lab) inside(args []string) error {
	if len(args) < 2 {
		return errors.New("this command is for the lab's own use")
	}
	action, file, flags := args[0], args[1], args[2:]
	if action == "init" {
		l.Dir = args[1]
		return l.Init(l.ctx, tools.MirrorAddress)
	}
	// Outside the sandbox, booting would change the machine's own network.
	if !l.IsInside() {
		return errors.New("this command is for the lab's own use")
	}
	if action == "host" {
		return l.ControlHost(l.ctx, args[1], strings.Join(flags, " "))
	}
	if action == "preview" {
		// A later `pulumi up` must not apply a file, or run a program, that was only previewed.
		restore := l.KeepProject()
		defer func() { _ = restore() }()
	}
	cfg, err := l.Prepare(l.ctx, file)
	if err != nil || action == "open" {
		return err
	}
	if action == "preview" {
		return run.Attached(world.Pulumi(l.ctx, append([]string{"preview"}, flags...)...))
	}
	l.sayKubelet()
	if err := l.Boot(l.ctx, cfg); err != nil || action == "boot" {
		return err
	}
	if cfg.Libvirt != nil {
		run.Say("without KVM, new virtual machines take 10 to 15 minutes on two cores")
	}
	if err := run.Attached(world.Pulumi(l.ctx, "up", "--yes", "--skip-preview")); err != nil {
		return err
	}
	if err := l.show(); err != nil {
		return err
	}
	if action == "demo" {
		return l.deployDemo(file)
	}
	next := "kubectl get pods -A"
	if !cfg.HasCluster() {
		next = "keelson ssh " + cfg.PlainMachines[0].Name
	}
	run.Say("try `keelson-lab exec -- %s`; end it with `keelson-lab down`", next)
	return nil
}

func (l *lab) show() error {
	out, err := l.SaveCredentials(l.ctx)
	if err != nil || out.Kubeconfig == "" {
		return err
	}
	// Behind a bastion, the API may be unreachable from here. Probe it once, as `kubectl get nodes` would try five times.
	if err := run.Quietly(l.ctx, "kubectl", "get", "--raw=/version", "--request-timeout=10s"); err != nil {
		run.Say("the cluster is up, but cannot be listed from here: %v", err)
		return nil
	}
	listings := [][]string{{"get", "nodes"}}
	if out.ArgoCD != nil {
		listings = append(listings, []string{"get", "applications", "--namespace", out.ArgoCD.Namespace})
	}
	for _, args := range listings {
		listing, err := run.Output(exec.CommandContext(l.ctx, "kubectl", append(args, "--request-timeout=30s")...))
		if err != nil {
			return err
		}
		fmt.Printf("\n%s\n", listing)
	}
	return nil
}
