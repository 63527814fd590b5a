// This Pulumi program uses Keelson's components without a stack file. It installs K3s and Argo CD on an existing server
// and any number of libvirt workers on the same LAN. It logs in with the key in your SSH agent.
package main

import (
	"fmt"
	"net/netip"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"

	"github.com/keelson/keelson/bootstrap/argocd"
	"github.com/keelson/keelson/bootstrap/k3s"
	"github.com/keelson/keelson/components/existing"
	"github.com/keelson/keelson/components/libvirt"
	"github.com/keelson/keelson/components/machine"
)

func main() { pulumi.Run(run) }

func run(ctx *pulumi.Context) error {
	settings := config.New(ctx, "")
	address, err := netip.ParseAddr(settings.Require("server"))
	if err != nil {
		return fmt.Errorf("the setting server: %w", err)
	}
	server := existing.Host{Name: "server", Address: address, User: settings.Get("user")}
	// With a rollout, the workers change one at a time, and each is drained before its machine restarts.
	rollout := &k3s.Rollout{}
	defer rollout.Close()
	workers, err := newWorkers(ctx, settings, rollout)
	if err != nil {
		return err
	}
	cluster, err := k3s.NewCluster(ctx, "k3s", k3s.Args{
		Version: "v1.36.5+k3s1",
		Nodes:   append(workers, k3s.Node{Machine: server.Machine(), Server: true}),
		Rollout: rollout,
		// Without a mirror, K3s comes from GitHub.
		ReleasesURL: settings.Get("k3sMirror"),
		SourceURL:   settings.Get("k3sMirror"),
	})
	if err != nil {
		return err
	}
	ctx.Export("kubeconfig", cluster.Kubeconfig)

	_, err = argocd.NewInstallation(ctx, "argocd", argocd.Args{
		Cluster:     argocd.Cluster{Kubeconfig: cluster.Kubeconfig, ID: cluster.ID, Ready: cluster.Ready, Lifetime: cluster.Lifetime},
		ChartSource: settings.Get("chartMirror"),
		Apps:        map[string]argocd.App{"root": {Repo: "https://github.com/argoproj/argocd-example-apps", Path: "apps", AutoSync: true}},
	})
	return err
}

func newWorkers(ctx *pulumi.Context, settings *config.Config, rollout *k3s.Rollout) (nodes []k3s.Node, _ error) {
	const gib = 1 << 30
	args := libvirt.Args{
		URI:     "qemu:///system",
		Prefix:  ctx.Project() + "-" + ctx.Stack(),
		Image:   libvirt.Image{Source: "https://cloud.debian.org/images/cloud/bookworm/latest/debian-12-generic-amd64.qcow2"},
		Network: libvirt.Network{Bridge: "br0"},
	}
	for i := 1; i <= settings.GetInt("workers"); i++ {
		name := fmt.Sprint("worker-", i)
		args.Guests = append(args.Guests, libvirt.Guest{
			Name:  name,
			After: rollout.Of(name),
			Login: machine.Login{User: "admin", AuthorizedKeys: pulumi.ToStringArray([]string{settings.Require("publicKey")})},
			MAC:   fmt.Sprintf("52:54:00:4b:00:%02x", i),
			CPUs:  2, MemoryBytes: 2 * gib, DiskBytes: 20 * gib,
		})
	}
	if args.Guests == nil {
		return nil, nil
	}
	fleet, err := libvirt.NewFleet(ctx, "libvirt", args)
	if err != nil {
		return nil, err
	}
	for _, m := range fleet.Machines {
		nodes = append(nodes, k3s.Node{Machine: m})
	}
	return nodes, nil
}
