package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

const configDir = "/etc/rancher/k3s"

var (
	// booleanFlags do not consume the next argument.
	booleanFlags = strings.Fields(`
		debug alsologtostderr with-node-id selinux protect-kernel-defaults disable-default-registry-endpoint nonroot-devices
		enable-pprof rootless prefer-bundled-bin docker disable-apiserver-lb tls-san-security flannel-ipv6-masq flannel-external-ip
		cluster-init cluster-reset etcd-expose-metrics etcd-disable-snapshots etcd-snapshot-compress etcd-s3 etcd-s3-skip-ssl-verify
		etcd-s3-insecure disable-scheduler disable-cloud-controller disable-kube-proxy disable-network-policy disable-helm-controller
		disable-agent embedded-registry supervisor-metrics secrets-encryption disable-controller-manager`)
	shortFlags = map[string]string{"c": "config", "d": "data-dir", "i": "node-ip", "o": "write-kubeconfig", "s": "server", "t": "token"}
	// flagVariables names the environment variable of each flag that has one.
	flagVariables = map[string]string{
		"token": "K3S_TOKEN", "token-file": "K3S_TOKEN_FILE", "agent-token": "K3S_AGENT_TOKEN", "agent-token-file": "K3S_AGENT_TOKEN_FILE",
		"server": "K3S_URL", "node-name": "K3S_NODE_NAME", "data-dir": "K3S_DATA_DIR", "debug": "K3S_DEBUG", "selinux": "K3S_SELINUX",
		"cluster-init": "K3S_CLUSTER_INIT", "cluster-reset": "K3S_CLUSTER_RESET", "resolv-conf": "K3S_RESOLV_CONF",
		"write-kubeconfig": "K3S_KUBECONFIG_OUTPUT", "write-kubeconfig-mode": "K3S_KUBECONFIG_MODE", "write-kubeconfig-group": "K3S_KUBECONFIG_GROUP",
		"lb-server-port": "K3S_LB_SERVER_PORT", "system-default-registry": "K3S_SYSTEM_DEFAULT_REGISTRY", "datastore-endpoint": "K3S_DATASTORE_ENDPOINT",
		"etcd-s3-access-key": "AWS_ACCESS_KEY_ID", "etcd-s3-secret-key": "AWS_SECRET_ACCESS_KEY", "etcd-s3-session-token": "AWS_SESSION_TOKEN",
	}
)

// option is one flag with one value.
type option struct{ flag, value string }

// parseArgs takes --flag=value, --flag value and --switch.
func parseArgs(args []string) ([]option, error) {
	var options []option
	for i := 0; i < len(args); i++ {
		if !strings.HasPrefix(args[i], "-") {
			continue
		}
		flag, value, hasValue := strings.Cut(strings.TrimLeft(args[i], "-"), "=")
		flag = cmp.Or(shortFlags[flag], flag)
		switch {
		case hasValue:
		case slices.Contains(booleanFlags, flag):
			value = "true"
		case i+1 == len(args):
			return nil, fmt.Errorf("flag needs an argument: -%s", flag)
		default:
			i++
			value = args[i]
		}
		options = append(options, option{flag, value})
	}
	return options, nil
}

// readConfigFiles reads a config file, then its drop-ins. The last one wins, unless a key ends in '+'.
func readConfigFiles(path string) ([]option, error) {
	dropIns, _ := filepath.Glob(path + ".d/*.y*ml")
	var options []option
	for _, file := range append([]string{path}, dropIns...) {
		text, err := os.ReadFile(file)
		if os.IsNotExist(err) {
			continue
		}
		var values map[string]any
		if err := cmp.Or(err, yaml.Unmarshal(text, &values)); err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		for key, value := range values {
			flag, appends := strings.CutSuffix(key, "+")
			if !appends {
				options = slices.DeleteFunc(options, func(o option) bool { return o.flag == flag })
			}
			items, isList := value.([]any)
			if !isList {
				items = []any{value}
			}
			for _, item := range items {
				options = append(options, option{flag, fmt.Sprint(item)})
			}
		}
	}
	slices.SortStableFunc(options, func(a, b option) int { return cmp.Compare(a.flag, b.flag) })
	return options, nil
}

// readOptions returns what the config files say, and what the arguments say. K3s puts the first in front of the second.
func readOptions(dir string, args []string) (inFiles, inArgs []option, err error) {
	if inArgs, err = parseArgs(args); err != nil {
		return nil, nil, err
	}
	path := cmp.Or(os.Getenv("K3S_CONFIG_FILE"), newSettings(inArgs).text("config"), dir+"/config.yaml")
	inFiles, err = readConfigFiles(path)
	return inFiles, inArgs, err
}

// newSettings falls back on the environment for each flag that is not given.
func newSettings(options []option) settings {
	config := settings{}
	for _, o := range options {
		config[o.flag] = append(config[o.flag], o.value)
	}
	for flag, variable := range flagVariables {
		if value := os.Getenv(variable); value != "" && config[flag] == nil {
			config[flag] = []string{value}
		}
	}
	return config
}

// readTokenFiles lets a token's file win over the token itself.
func (s settings) readTokenFiles() error {
	for _, flag := range []string{"token", "agent-token"} {
		if path := s.text(flag + "-file"); path != "" {
			token, err := os.ReadFile(path)
			if err != nil {
				return err
			}
			s[flag] = []string{strings.TrimSpace(string(token))}
		}
	}
	return nil
}
