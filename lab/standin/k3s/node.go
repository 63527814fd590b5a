package main

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/keelson/keelson/lab/internal/run"
)

//go:embed fithost.sh
var fitHostScript string

// hasRuntime reports whether this host runs real pods, rather than the reporting kubelet.
func hasRuntime() bool { return run.Exists(runtimeDir) }

func hasCgroupV2() bool { return run.Exists("/sys/fs/cgroup/cgroup.controllers") }

// runNode runs the components that every node has, and calls onStarted once they have started. It ends when the Node is deleted.
func runNode(p *process, config settings, api *client, onStarted func()) error {
	p.run(func() error { return annotateNode(p.ctx, config, api) })
	if !hasRuntime() {
		p.run(serveKubeletPort)
		return newReportingKubelet(config, api).run(p.ctx, onStarted)
	}
	if err := config.checkLXC("/"); err != nil {
		pause(p.ctx, componentStartTime)
		return fmt.Errorf("kubelet exited: %w", err)
	}
	if _, err := run.Output(run.Script(p.ctx, fitHostScript)); err != nil {
		return err
	}
	if err := startContainerd(p, config); err != nil {
		return err
	}
	if err := p.start(config.kubeletProgram()); err != nil {
		return err
	}
	own := "/api/v1/nodes/" + config.text("node-name")
	// The kubelet sets labels only on a new Node, whereas K3s sets them at each start.
	labels := object{"metadata": object{"labels": parseLabels(config["node-label"])}}
	if err := retryForever(p.ctx, "label the node", func() error { return api.call(http.MethodPatch, own, labels, nil) }); err != nil {
		return err
	}

	p.run(func() error { return runFlannel(p, config, api) })
	p.run(func() error {
		if err := awaitNetworkPolicy(p.ctx, config, api); err != nil {
			return err
		}
		onStarted()
		return nil
	})
	if config.isOn("disable-kube-proxy") {
		return nil
	}
	if err := p.start(config.kubeProxyProgram()); err != nil {
		return err
	}
	return awaitDeletion(p.ctx, api, config.text("node-name"))
}

// awaitDeletion returns an error once the Node is deleted, as kube-proxy does from Kubernetes 1.37 on.
func awaitDeletion(ctx context.Context, api *client, name string) error {
	changed := api.watch(ctx, "/api/v1/nodes?fieldSelector=metadata.name="+name)
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
		}
		if hasStatus(api.call(http.MethodGet, "/api/v1/nodes/"+name, nil, nil), http.StatusNotFound) {
			return errNodeDeleted
		}
	}
}

func (s settings) kubeletProgram() program {
	flags := []string{
		"hostname-override=" + s.text("node-name"), "node-ip=" + s.text("node-ip"),
		"node-labels=" + strings.Join(s["node-label"], ","),
		"kubeconfig=" + agentDir + "/kubelet.kubeconfig", "container-runtime-endpoint=unix://" + containerdSocket,
		"tls-cert-file=" + agentDir + "/serving-kubelet.crt", "tls-private-key-file=" + agentDir + "/serving-kubelet.key",
		"client-ca-file=" + agentDir + "/client-ca.crt", "anonymous-auth=false", "authorization-mode=Webhook", "read-only-port=0",
		"cluster-dns=" + s.clusterDNS(), "cluster-domain=" + s.clusterDomain(), "fail-swap-on=false", "serialize-image-pulls=false",
		fmt.Sprint("protect-kernel-defaults=", s.isOn("protect-kernel-defaults")), featureGates,
		// The supervisor rewrites the version in the kubelet's status updates, and can parse only JSON.
		"kube-api-content-type=application/json",
		// Avoid disk-pressure evictions, as a host sees the whole machine's disk. A host may also lack the right to raise its limits.
		"eviction-hard=nodefs.available<1Mi,imagefs.available<1Mi", "image-gc-high-threshold=100", "oom-score-adj=0", "max-open-files=16384",
		"housekeeping-interval=1m",
	}
	if taints := s["node-taint"]; taints != nil {
		flags = append(flags, "register-with-taints="+strings.Join(taints, ","))
	}
	if file := s.text("resolv-conf"); file != "" {
		flags = append(flags, "resolv-conf="+file)
	}
	if hasCgroupV2() {
		flags = append(flags, "cgroup-driver=systemd")
	}
	return program{name: "kubelet", flags: slices.Concat(flags, componentFlags(s["kubelet-arg"]))}
}

func (s settings) kubeProxyProgram() program {
	flags := []string{
		"hostname-override=" + s.text("node-name"), "kubeconfig=" + agentDir + "/kubeproxy.kubeconfig", "cluster-cidr=" + s.clusterCIDR(),
		"proxy-mode=iptables", "healthz-bind-address=127.0.0.1", "conntrack-tcp-timeout-established=0s", "conntrack-tcp-timeout-close-wait=0s",
		"oom-score-adj=0",
	}
	// The conntrack table's size is machine-wide, so no setting may change it.
	return program{name: "kube-proxy", flags: slices.Concat(flags, componentFlags(s["kube-proxy-arg"]), []string{"conntrack-max-per-core=0"})}
}

// componentFlags drops the trailing + or - with which a flag extends K3s's own value. These programs merge repeated lists anyway.
func componentFlags(args []string) (flags []string) {
	for _, arg := range args {
		name, value, hasValue := strings.Cut(arg, "=")
		if !hasValue {
			value = "true"
		}
		flags = append(flags, strings.TrimRight(name, "+-")+"="+value)
	}
	return flags
}

func (s settings) clusterCIDR() string { return cmp.Or(s.text("cluster-cidr"), "10.42.0.0/16") }

func (s settings) serviceCIDR() string { return cmp.Or(s.text("service-cidr"), "10.43.0.0/16") }

func (s settings) clusterDomain() string { return cmp.Or(s.text("cluster-domain"), "cluster.local") }

func (s settings) clusterDNS() string { return cmp.Or(s.text("cluster-dns"), s.serviceAddress(10)) }

// serviceAddress returns the address at an offset from the start of the service range.
func (s settings) serviceAddress(n int) string {
	first, _, _ := strings.Cut(s.serviceCIDR(), ",")
	services, _ := netip.ParsePrefix(first) // The API server rejects an invalid range.
	address := services.Masked().Addr()
	for range n {
		address = address.Next()
	}
	return address.String()
}
