package stacks

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/argocd"
	"github.com/keelson/keelson/bootstrap/k3s"
	"github.com/keelson/keelson/bootstrap/remote"
	"github.com/keelson/keelson/components/machine"
	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/stacks/config"
	"github.com/keelson/keelson/stacks/internal/changes"
	"github.com/keelson/keelson/stacks/outputs"
)

// export writes outputs.Outputs value by value, so that a preview shows whichever are known.
func export(ctx *pulumi.Context, t transition, record outputs.Record, settings *changes.Record, stack *Stack) {
	nodes := pulumi.Map{}
	for _, node := range t.cfg.Machines() {
		output := nodeOutput(node, stack.Nodes[node.Name].Machine, stack.Nodes[node.Name].Host)
		if node.Role != config.None && len(stack.Cluster.FormerVIPs(node.Name)) > 0 {
			output["formerVips"] = pulumi.String(strings.Join(stack.Cluster.FormerVIPs(node.Name), " "))
		}
		nodes[node.Name] = output
	}
	ctx.Export("schemaVersion", pulumi.Int(outputs.SchemaVersion))
	ctx.Export("nodes", nodes)
	ctx.Export("loadBalancers", balancersOutput(stack.LoadBalancers))
	ctx.Export("appliedSettings", pulumi.ToSecret(pulumi.String(settings.Encode())))
	if stack.SSHPrivateKey != nil {
		ctx.Export("sshPrivateKey", pulumi.ToSecret(stack.SSHPrivateKey))
	}
	if stack.Cluster != nil {
		exportCluster(ctx, t.cfg, record, stack.Cluster)
		exportAddons(ctx, t)
	}
}

func exportCluster(ctx *pulumi.Context, cfg *config.Config, record outputs.Record, cluster *k3s.Cluster) {
	// Pulumi stores all outputs or none, and this one fails unless the update has checked that the cluster matches the file.
	ctx.Export("k3sVersion", cluster.Version)
	ctx.Export("kubeconfigExpires", cluster.KubeconfigExpires)
	ctx.Export("podCidr", pulumi.String(cfg.K3s.PodCIDR.String()))
	ctx.Export("serviceCidr", pulumi.String(cfg.K3s.ServiceCIDR.String()))
	ctx.Export("record", pulumi.Map{
		"protect":          pulumi.Bool(record.Protect),
		"renewals":         pulumi.Int(record.Renewals),
		"restore":          pulumi.String(record.Restore),
		"restoration":      pulumi.String(cluster.Restoration),
		"releaseLeftToGit": pulumi.Bool(record.ReleaseLeftToGit),
	})
	ctx.Export("leadServer", pulumi.String(cluster.Lead))
	ctx.Export("apiUrl", cluster.APIURL)
	ctx.Export("privateApiUrl", cluster.PrivateAPIURL)
	if vip := cfg.K3s.VIP; vip.IsValid() {
		ctx.Export("vip", pulumi.String(vip.String()))
	}
	ctx.Export("kubeconfig", pulumi.ToSecret(cluster.Kubeconfig))
	ctx.Export("privateKubeconfig", pulumi.ToSecret(cluster.PrivateKubeconfig))
	ctx.Export("serverToken", pulumi.ToSecret(cluster.ServerToken))
	ctx.Export("agentToken", pulumi.ToSecret(cluster.AgentToken))
	if cluster.FormerServerTokens != nil {
		ctx.Export("formerServerTokens", pulumi.ToSecret(cluster.FormerServerTokens))
	}
	if cfg.ArgoCD != nil {
		ctx.Export("argocd", pulumi.Map{
			"namespace":    pulumi.String(argocd.Namespace),
			"managedByGit": pulumi.Bool(cfg.ArgoCD.ManagedByGit),
			"apps":         pulumi.ToStringArray(sorted.Keys(cfg.ArgoCD.Apps)),
		})
	}
}

func nodeOutput(node config.Node, m machine.Machine, host remote.Host) pulumi.Map {
	output := pulumi.Map{
		"role":       pulumi.String(node.Role),
		"provider":   pulumi.String(m.Provider),
		"privateIp":  m.PrivateIP,
		"sshHost":    host.Host,
		"sshPort":    host.Port,
		"sshUser":    host.User,
		"sshCommand": sshCommand(host),
		"hostKey":    orEmpty(host.HostKey),
		"generation": pulumi.Int(node.Generation),
	}
	if b := host.Bastion; b != nil {
		output["bastion"] = pulumi.Map{"host": b.Host, "port": b.Port, "user": b.User, "hostKey": orEmpty(b.HostKey)}
	}
	if m.PublicIP != nil {
		output["publicIp"] = m.PublicIP
	}
	if m.MAC != "" {
		output["mac"] = pulumi.String(m.MAC)
	}
	if m.Account != "" {
		output["account"] = pulumi.String(m.Account)
	}
	if m.VMID != 0 {
		output["vmId"] = pulumi.Int(m.VMID)
	}
	if devices := rawDevices(m); len(devices) > 0 {
		output["rawDisks"] = devices
	}
	return output
}

func orEmpty(text pulumi.StringInput) pulumi.StringInput {
	return cmp.Or[pulumi.StringInput](text, pulumi.String(""))
}

func rawDevices(m machine.Machine) pulumi.StringMap {
	devices := pulumi.StringMap{}
	for _, disk := range m.DataDisks {
		if disk.IsRaw() {
			devices[disk.Name] = pulumi.String(disk.Device)
		}
	}
	return devices
}

func balancersOutput(balancers map[string]LoadBalancer) pulumi.Map {
	output := pulumi.Map{}
	for name, b := range balancers {
		listeners := pulumi.Map{}
		for name, listener := range b.Listeners {
			listeners[name] = listenerOutput(listener)
		}
		output[name] = pulumi.Map{"publicIp": b.PublicIP, "listeners": listeners}
	}
	return output
}

// listenerOutput leaves out the zero values, so that a plain TCP listener keeps the outputs that earlier releases gave it.
func listenerOutput(listener outputs.Listener) pulumi.Map {
	output := pulumi.Map{"port": pulumi.Int(listener.Port), "targetPort": pulumi.Int(listener.TargetPort)}
	if listener.EndPort != 0 {
		output["endPort"] = pulumi.Int(listener.EndPort)
	}
	if listener.Protocol != "" {
		output["protocol"] = pulumi.String(listener.Protocol)
	}
	if listener.ProxyProtocol {
		output["proxyProtocol"] = pulumi.Bool(true)
	}
	if listener.HealthCheckPort != 0 {
		output["healthCheckPort"] = pulumi.Int(listener.HealthCheckPort)
	}
	return output
}

func sshCommand(host remote.Host) pulumi.StringOutput {
	jump := pulumi.String("").ToStringOutput()
	if bastion := host.Bastion; bastion != nil {
		jump = pulumi.Sprintf(" -J %s@%s%s", bastion.User, bastion.Host, unusualPort(":%d", bastion.Port))
	}
	return pulumi.Sprintf("ssh%s%s %s@%s", jump, unusualPort(" -p %d", host.Port), host.User, host.Host)
}

func unusualPort(format string, port pulumi.IntInput) pulumi.StringOutput {
	return port.ToIntOutput().ApplyT(func(port int) string {
		if port == 22 {
			return ""
		}
		return fmt.Sprintf(format, port)
	}).(pulumi.StringOutput)
}
