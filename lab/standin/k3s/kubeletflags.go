package main

import (
	"fmt"
	"slices"
	"strings"
)

// kubeletFlags are the kubelet's flags. Their values are not checked.
var kubeletFlags = strings.Fields(`
	address allowed-unsafe-sysctls anonymous-auth authentication-token-webhook authentication-token-webhook-cache-ttl
	authorization-mode authorization-webhook-cache-authorized-ttl authorization-webhook-cache-unauthorized-ttl
	bootstrap-kubeconfig cert-dir cgroup-driver cgroup-root cgroups-per-qos client-ca-file cloud-provider cluster-dns
	cluster-domain config config-dir container-log-max-files container-log-max-size container-runtime-endpoint
	contention-profiling cpu-cfs-quota cpu-cfs-quota-period cpu-manager-policy cpu-manager-policy-options
	cpu-manager-reconcile-period enable-controller-attach-detach enable-debugging-handlers enable-server
	enforce-node-allocatable event-burst event-qps eviction-hard eviction-max-pod-grace-period eviction-minimum-reclaim
	eviction-pressure-transition-period eviction-soft eviction-soft-grace-period exit-on-lock-contention fail-cgroupv1
	fail-swap-on feature-gates file-check-frequency hairpin-mode healthz-bind-address healthz-port hostname-override
	housekeeping-interval http-check-frequency image-credential-provider-bin-dir image-credential-provider-config
	image-gc-high-threshold image-gc-low-threshold image-service-endpoint kernel-memcg-notification kube-api-burst
	kube-api-content-type kube-api-qps kube-reserved kube-reserved-cgroup kubeconfig kubelet-cgroups
	local-storage-capacity-isolation lock-file log-flush-frequency logging-format make-iptables-util-chains manifest-url
	manifest-url-header max-open-files max-pods memory-manager-policy minimum-image-ttl-duration node-ip node-labels
	node-status-max-images node-status-update-frequency oom-score-adj pod-cidr pod-manifest-path pod-max-pids pods-per-core
	port protect-kernel-defaults provider-id qos-reserved read-only-port register-node register-with-taints registry-burst
	registry-qps reserved-cpus reserved-memory resolv-conf root-dir rotate-certificates rotate-server-certificates
	runtime-cgroups runtime-request-timeout seccomp-default serialize-image-pulls streaming-connection-idle-timeout
	sync-frequency system-cgroups system-reserved system-reserved-cgroup tls-cert-file tls-cipher-suites tls-min-version
	tls-private-key-file topology-manager-policy topology-manager-policy-options topology-manager-scope v vmodule
	volume-plugin-dir volume-stats-agg-period`)

func checkKubeletArgs(args []string) error {
	for _, arg := range args {
		flag, _, _ := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		// In K3s, a trailing + or - on a flag appends or prepends to K3s's own value.
		flag = strings.TrimRight(flag, "+-")
		if !slices.Contains(kubeletFlags, flag) {
			return fmt.Errorf("failed to parse kubelet flag: unknown flag: --%s", flag)
		}
	}
	return nil
}
