package config

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/stacks/config/internal/decode"
)

// flagKind says which values K3s takes for a setting.
type flagKind int

const (
	anyText flagKind = iota
	boolean
	integer
	duration
)

type k3sFlag struct {
	kind       flagKind
	serverOnly bool
}

// k3sFlags holds the flags of `k3s agent` and `k3s server`, the hidden ones too. A later release may have more.
var k3sFlags = func() map[string]k3sFlag {
	flags := map[string]k3sFlag{}
	for flag, names := range map[k3sFlag]string{
		{anyText, false}: `vmodule log image-credential-provider-bin-dir image-credential-provider-config container-runtime-endpoint
			default-runtime image-service-endpoint pause-image snapshotter airgap-extra-registry bind-address node-external-ip node-internal-dns
			node-external-dns resolv-conf flannel-iface flannel-conf flannel-cni-conf kubelet-arg kube-proxy-arg vpn-auth vpn-auth-file`,
		{boolean, false}: `debug alsologtostderr selinux protect-kernel-defaults disable-default-registry-endpoint nonroot-devices
			enable-pprof rootless prefer-bundled-bin docker disable-apiserver-lb`,
		{integer, false}: `v lb-server-port`,
		{anyText, true}: `advertise-address apiserver-bind-address service-node-port-range cluster-dns cluster-domain flannel-backend
			egress-selector-mode servicelb-namespace write-kubeconfig-mode write-kubeconfig-group write-kubeconfig-name helm-job-image
			kube-apiserver-arg etcd-arg kube-controller-manager-arg kube-controller-arg kube-scheduler-arg kube-cloud-controller-manager-arg
			kube-cloud-controller-arg helm-controller-arg datastore-cafile datastore-certfile datastore-keyfile etcd-snapshot-name
			etcd-snapshot-schedule-cron etcd-snapshot-dir etcd-s3-endpoint etcd-s3-endpoint-ca etcd-s3-access-key etcd-s3-secret-key
			etcd-s3-session-token etcd-s3-bucket etcd-s3-bucket-lookup-type etcd-s3-region etcd-s3-folder etcd-s3-proxy etcd-s3-config-secret
			default-local-storage-path disable system-default-registry secrets-encryption-provider`,
		{boolean, true}: `tls-san-security flannel-ipv6-masq flannel-external-ip kine-tls etcd-expose-metrics etcd-disable-snapshots
			etcd-snapshot-compress etcd-s3 etcd-s3-skip-ssl-verify etcd-s3-insecure disable-scheduler disable-cloud-controller
			disable-kube-proxy disable-network-policy disable-helm-controller disable-controller-manager embedded-registry
			supervisor-metrics secrets-encryption`,
		{integer, true}:  `advertise-port supervisor-port apiserver-port etcd-snapshot-retention etcd-s3-retention`,
		{duration, true}: `etcd-s3-timeout etcd-snapshot-reconcile-interval`,
	} {
		for name := range strings.FieldsSeq(names) {
			flags[name] = flag
		}
	}
	return flags
}()

// flagChoices holds the values of the settings that take one of a few.
var flagChoices = map[string][]string{
	"flannel-backend":             {"vxlan", "host-gw", "wireguard-native", "none", "tailscale"},
	"egress-selector-mode":        {"agent", "cluster", "pod", "disabled"},
	"secrets-encryption-provider": {"aescbc", "secretbox"},
}

// packagedComponents are what "disable" usually names. It also takes any manifest of the user's own.
var packagedComponents = []string{"coredns", "servicelb", "traefik", "local-storage", "metrics-server", "runtimes"}

// checkFlag checks a setting against K3s's flags. A name that resembles none of them may come from a later release, and only gets a warning.
func (c *checker) checkFlag(at path, name string, value any) {
	flag, isKnown := k3sFlags[name]
	if isKnown {
		c.checkFlagValue(at, name, flag.kind, value)
		return
	}
	// Any short word would be taken for a typo of a short flag, such as "v".
	candidates := slices.DeleteFunc(slices.Concat(sorted.Keys(k3sFlags), sorted.Keys(managedSettings)), func(known string) bool { return len(known) < 5 })
	meant := decode.Closest(name, candidates)
	switch {
	case meant == "":
		c.Warn(at, "is not a K3s setting that Keelson knows; unless your K3s release has it, the update stops at the first node that gets it")
	case managedSettings[meant] != "":
		c.Fault(at, "is not a K3s setting, and %q is managed by Keelson: %s", meant, managedSettings[meant])
	default:
		c.Fault(at, "is not a K3s setting; did you mean %q?", meant)
	}
}

// checkFlagValue shows no value, as any may be a secret.
func (c *checker) checkFlagValue(at path, name string, kind flagKind, value any) {
	for _, text := range settingItems(value) {
		if text == decode.EncryptedPlaceholder || text == "" {
			continue
		}
		_, booleanErr := strconv.ParseBool(text)
		_, numberErr := strconv.ParseInt(text, 0, 64)
		_, durationErr := time.ParseDuration(text)
		switch choices := flagChoices[name]; {
		case kind == boolean && booleanErr != nil:
			c.Fault(at, "is not a boolean, and K3s would not start; write true or false")
		case kind == integer && numberErr != nil:
			c.Fault(at, "is not a whole number, and K3s would not start; write one in digits")
		case kind == duration && durationErr != nil:
			c.Fault(at, "is not a duration, and K3s would not start; write a number and a unit, such as 5m")
		case choices != nil && !slices.Contains(choices, text):
			c.Fault(at, "has a value that K3s does not take; use one of: %s", strings.Join(choices, ", "))
		case name == "disable":
			c.checkDisabled(at, text)
		}
	}
}

func (c *checker) checkDisabled(at path, item string) {
	if k3sFlags["disable-"+item].kind == boolean {
		c.Warn(at, "lists %s, which has no effect here; write disable-%[1]s: true", item)
	} else if item == "flannel" {
		c.Warn(at, "lists flannel, which has no effect here; write flannel-backend: none")
	} else if meant := decode.Closest(item, packagedComponents); meant != "" && meant != item {
		c.Warn(at, "lists %q, which is not a K3s component; did you mean %s?", item, meant)
	}
}

// settingItems returns the items of a setting, which K3s takes as a list or with commas between them.
func settingItems(given any) (values []string) {
	items, isList := given.([]any)
	if !isList && given != nil {
		items = []any{given}
	}
	for _, item := range items {
		for value := range strings.SplitSeq(fmt.Sprint(item), ",") {
			values = append(values, strings.TrimSpace(value))
		}
	}
	return values
}

// checkSettingScopes finds server settings that are given to agents.
func (cfg *Config) checkSettingScopes(c *checker) {
	const serverOnly = "is a server setting, and an agent would not start with it; move it to k3s.serverConfig"
	agents := slices.DeleteFunc(slices.Clone(cfg.Nodes), func(n Node) bool { return n.Role != Agent })
	for _, flag := range sorted.Keys(cfg.K3s.AgentConfig) {
		at := keyPath("k3s", "agentConfig", flag)
		switch {
		case !k3sFlags[flag].serverOnly:
		case len(agents) == 0:
			c.Warn(at, serverOnly)
		default:
			c.Fault(at, serverOnly)
		}
	}
	for _, agent := range agents {
		for _, flag := range sorted.Keys(agent.K3sConfig) {
			if k3sFlags[flag].serverOnly {
				c.Fault(agent.at("k3sConfig", flag), serverOnly)
			}
		}
	}
	cfg.checkOwnAddresses(c)
}

// checkOwnAddresses only warns: nodes behind one NAT do share an external address.
func (cfg *Config) checkOwnAddresses(c *checker) {
	for _, flag := range []string{"node-external-ip", "advertise-address", "bind-address", "node-internal-dns", "node-external-dns"} {
		holders := map[string]string{}
		for _, n := range cfg.Nodes {
			value := strings.Join(cfg.nodeSetting(n, flag), ",")
			if slices.Contains([]string{"", decode.EncryptedPlaceholder, "0.0.0.0", "::", "127.0.0.1"}, value) {
				continue
			}
			if first, isTaken := holders[value]; isTaken {
				c.Warn(settingPath(n, flag), "is one node's own address, but %s and %s both get it; set it in each node's k3sConfig", first, n.Name)
				break
			}
			holders[value] = n.Name
		}
	}
}
