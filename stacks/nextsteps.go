package stacks

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"

	"github.com/keelson/keelson/bootstrap/argocd"
	"github.com/keelson/keelson/stacks/config"
)

// logNextStepsOnce prints the next commands at the end of the first update that succeeds.
//
// The outputs cannot tell which one that is, as Pulumi stores them even if Argo CD then fails. So a stash is created after
// everything else, with a random text. It keeps its first text, and so returns this run's only if this run has created it.
func logNextStepsOnce(ctx *pulumi.Context, stack *Stack, apiClients pulumi.ResourceArrayOutput) error {
	// A stack of plain machines that later gets a cluster has next steps twice.
	name := "first-update"
	if stack.Cluster == nil {
		name = "first-update-machines"
	}
	offered := rand.Text()
	// The wait is not a dependency, which the state would store for each resource and which would hinder --target.
	input, resolve, reject := ctx.NewOutput()
	if ctx.DryRun() {
		resolve(nil)
		// With a random text, every preview would differ from the last.
		input = pulumi.UnsafeUnknownOutput(nil)
	} else {
		go func() {
			if err := awaitStack(ctx.Context(), stack, apiClients); err != nil {
				reject(err)
				return
			}
			resolve(offered)
		}()
	}
	stash, err := pulumi.NewStash(ctx, name, &pulumi.StashArgs{Input: input}, pulumi.IgnoreChanges([]string{"input"}))
	if err != nil {
		return fmt.Errorf("registering %s: %w", name, err)
	}
	stash.Output.ApplyT(func(stored any) (any, error) {
		if stored != offered {
			return nil, nil
		}
		return nil, ctx.Log.Info(nextSteps(stack.Config, stackFlag(ctx)), nil)
	})
	return nil
}

// awaitStack returns once the machines, the cluster and all that is deployed in it are done, or one of them has failed.
func awaitStack(ctx context.Context, stack *Stack, apiClients pulumi.ResourceArrayOutput) error {
	var results []any
	for _, node := range stack.Nodes {
		results = append(results, node.ID)
	}
	if stack.Cluster != nil {
		results = append(results, stack.Cluster.Version)
	}
	clients, err := internals.UnsafeAwaitOutput(ctx, apiClients)
	if err != nil {
		return err
	}
	resources, _ := clients.Value.([]pulumi.Resource)
	for _, client := range resources {
		results = append(results, client.URN())
	}
	_, err = internals.UnsafeAwaitOutput(ctx, pulumi.All(results...))
	return err
}

// stackFlag names the stack for the keelson command. A self-managed backend has only the one organization, of that very name.
func stackFlag(ctx *pulumi.Context) string {
	if organization := ctx.Organization(); organization != "" && organization != "organization" {
		return "--stack " + organization + "/" + ctx.Stack()
	}
	return "--stack " + ctx.Stack()
}

// nextSteps returns commands that can be pasted as they are. None of them holds a secret.
func nextSteps(cfg *config.Config, stackFlag string) string {
	if !cfg.HasCluster() {
		return strings.Join([]string{
			"The machines are created. Next:",
			"  pulumi stack output nodes " + stackFlag,
			"  keelson ssh " + stackFlag + " " + cfg.PlainMachines[0].Name,
		}, "\n")
	}
	lines := []string{
		clusterHeadline(cfg) + " Next (`make build` puts keelson into bin/):",
		`  eval "$(keelson kubeconfig ` + stackFlag + `)"`,
		"  kubectl get nodes",
		"  keelson verify " + stackFlag,
	}
	if cfg.SSH.Bastion != nil && cfg.K3s.ProxyURL == "" {
		lines = append(lines, "The bastion carries only SSH, so kubectl needs its own route to the API, or k3s.proxyUrl.")
	}
	if cfg.ArgoCD != nil {
		lines = append(lines, argoCDLogin(cfg)...)
	}
	return strings.Join(lines, "\n")
}

func clusterHeadline(cfg *config.Config) string {
	switch {
	case isAdopted(cfg):
		return "The cluster is adopted."
	case !cfg.HasFlannel() && len(cfg.Addons) == 0:
		return "K3s is installed, and its nodes become Ready once you install a network plugin."
	}
	return "The cluster is ready."
}

func isAdopted(cfg *config.Config) bool {
	for _, server := range cfg.Servers() {
		if server.Adopt {
			return true
		}
	}
	return false
}

// argoCDLogin follows the chart's values where they change the service's name, its scheme or the admin account.
func argoCDLogin(cfg *config.Config) []string {
	values := resource.NewPropertyValue(cfg.ArgoCD.Values)
	valueAt := func(path ...any) string {
		value, isSet := resource.PropertyPath(path).Get(values)
		if !isSet {
			return ""
		}
		return fmt.Sprint(value.V)
	}
	kubectl := "  kubectl -n " + argocd.Namespace
	address, port := "https://localhost:8080", "443"
	if valueAt("configs", "params", "server.insecure") == "true" {
		address, port = "http://localhost:8080", "80"
	}
	forward := kubectl + " port-forward service/argocd-server 8080:" + port
	if valueAt("fullnameOverride") != "" || valueAt("nameOverride") != "" {
		forward = kubectl + ` port-forward "$(` + strings.TrimSpace(kubectl) + ` get service -l app.kubernetes.io/component=server -o name | head -1)" 8080:` + port
	}
	password := kubectl + " get secret argocd-initial-admin-secret -o jsonpath='{.data.password}' | base64 -d; echo"

	switch {
	case valueAt("configs", "cm", "admin.enabled") == "false":
		return []string{"Open Argo CD at " + address + ". Your values turn its admin account off, so use your own login:", forward}
	case valueAt("configs", "secret", "argocdServerAdminPassword") != "":
		return []string{"Log in to Argo CD at " + address + " as admin, with the password whose hash is in your values:", forward}
	case isAdopted(cfg) || cfg.K3s.Restore != "":
		return []string{"Log in to Argo CD at " + address + " as admin. If the cluster had Argo CD before, its password stays; if not, the first command prints it:", password, forward}
	}
	return []string{"Log in to Argo CD at " + address + " as admin, with the password that the first command prints:", password, forward}
}
