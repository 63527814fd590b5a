package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// The flags of `k3s agent`, and the additional ones of `k3s server`, from their help texts.
var (
	agentFlags = strings.Fields(`
		config debug v vmodule log alsologtostderr token token-file server data-dir node-name with-node-id node-label node-taint
		image-credential-provider-bin-dir image-credential-provider-config selinux lb-server-port protect-kernel-defaults
		container-runtime-endpoint default-runtime image-service-endpoint pause-image snapshotter private-registry
		disable-default-registry-endpoint nonroot-devices airgap-extra-registry node-ip bind-address node-external-ip
		node-internal-dns node-external-dns resolv-conf flannel-iface flannel-conf flannel-cni-conf kubelet-arg
		kube-proxy-arg enable-pprof rootless prefer-bundled-bin docker vpn-auth vpn-auth-file disable-apiserver-lb`)
	serverFlags = strings.Fields(`
		https-listen-port advertise-address advertise-port tls-san tls-san-security cluster-cidr service-cidr
		service-node-port-range cluster-dns cluster-domain flannel-backend flannel-ipv6-masq flannel-external-ip
		egress-selector-mode servicelb-namespace write-kubeconfig write-kubeconfig-mode write-kubeconfig-group helm-job-image
		agent-token agent-token-file cluster-init cluster-reset cluster-reset-restore-path kube-apiserver-arg etcd-arg
		kube-controller-manager-arg kube-scheduler-arg kube-cloud-controller-manager-arg datastore-endpoint datastore-cafile
		datastore-certfile datastore-keyfile etcd-expose-metrics etcd-disable-snapshots etcd-snapshot-name
		etcd-snapshot-schedule-cron etcd-snapshot-retention etcd-snapshot-dir etcd-snapshot-compress etcd-s3 etcd-s3-endpoint
		etcd-s3-endpoint-ca etcd-s3-skip-ssl-verify etcd-s3-access-key etcd-s3-secret-key etcd-s3-bucket etcd-s3-region
		etcd-s3-folder etcd-s3-retention etcd-s3-bucket-lookup-type etcd-s3-proxy etcd-s3-config-secret etcd-s3-insecure
		etcd-s3-timeout default-local-storage-path disable disable-scheduler disable-cloud-controller disable-kube-proxy
		disable-network-policy disable-helm-controller disable-agent embedded-registry supervisor-metrics
		system-default-registry secrets-encryption secrets-encryption-provider etcd-s3-session-token
		etcd-snapshot-reconcile-interval disable-controller-manager`)
	// sharedFlags are compared with those of the server to join, at the first join only.
	sharedFlags = strings.Fields(`
		cluster-cidr service-cidr cluster-dns cluster-domain flannel-backend flannel-external-ip flannel-ipv6-masq
		egress-selector-mode disable-cloud-controller disable-helm-controller disable-network-policy embedded-registry
		secrets-encryption secrets-encryption-provider supervisor-metrics`)
)

// settings holds each flag's values.
type settings map[string][]string

func (s settings) text(flag string) string {
	if values := s[flag]; len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

func (s settings) number(flag string, fallback int) (int, error) {
	value, err := strconv.Atoi(cmp.Or(s.text(flag), strconv.Itoa(fallback)))
	if err != nil {
		return 0, fmt.Errorf("invalid value %q for flag -%s", s.text(flag), flag)
	}
	return value, nil
}

func (s settings) isOn(flag string) bool { return s.text(flag) == "true" }

func isFlag(role, flag string) bool {
	return slices.Contains(agentFlags, flag) || role == "server" && slices.Contains(serverFlags, flag)
}

func undefinedFlag(flag string) error { return fmt.Errorf("flag provided but not defined: -%s", flag) }

// loadSettings prefers the arguments to the config files, and those to the environment. A list combines the arguments and the files.
func loadSettings(dir, role string, args []string) (settings, error) {
	inFiles, inArgs, err := readOptions(dir, args)
	if err != nil {
		return nil, err
	}
	var known []option
	for i, o := range slices.Concat(inFiles, inArgs) {
		switch {
		case isFlag(role, o.flag):
			known = append(known, o)
		case role == "server" && i < len(inFiles):
			logf("warning", "Unknown flag --%s found in config.yaml, skipping\n", o.flag)
		default:
			return nil, undefinedFlag(o.flag)
		}
	}
	config := newSettings(known)
	if err := cmp.Or(config.readTokenFiles(), config.fillIdentity()); err != nil {
		return nil, err
	}
	_, err = loadRegistries(config.registriesFile())
	return config, cmp.Or(config.checkHost(), err)
}
