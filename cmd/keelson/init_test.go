package main

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/stacks/config"
)

// emptyProject makes a project's folder the current one.
func emptyProject(t *testing.T) {
	t.Helper()
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("Pulumi.yaml", []byte("name: keelson\nruntime: go\n"), 0o600))
}

func TestInitWritesAValidFileForEachProvider(t *testing.T) {
	flags := map[config.Provider]string{
		config.ProviderExisting: "--server 10.0.0.1 --agent 10.0.0.2 --agent 10.0.0.9,10.0.0.5",
		config.ProviderLibvirt:  "--agents 3",
		config.ProviderOCI:      "--servers 3 --region eu-frankfurt-1 --tenancy ocid1.tenancy.oc1..aaaaexample --admin-cidr 198.51.100.7/32",
		config.ProviderProxmox:  "--servers 3 --endpoint https://pve.example.com:8006 --first-address 192.168.1.50/24 --gateway 192.168.1.1",
	}
	for _, provider := range config.Providers() {
		t.Run(string(provider), func(t *testing.T) {
			emptyProject(t)
			status, stdout, stderr := keelson(t, "", strings.Fields("init -s home --repo https://git.example.com/infra.git --provider "+string(provider)+" "+flags[provider])...)
			require.Zero(t, status, stderr)
			assert.Regexp(t, `(?s)^Wrote Pulumi.home.yaml.\n\nNext:\n  pulumi stack init home\n.*  keelson check --live Pulumi.home.yaml\n  pulumi up\n`, stdout)

			status, stdout, stderr = keelson(t, "", "check", "Pulumi.home.yaml")
			require.Zero(t, status, stderr)
			assert.Equal(t, 4, strings.Count(stdout, " "+string(provider)+" "), stdout)
		})
	}
}

func TestInitRefuses(t *testing.T) {
	for args, message := range map[string]string{
		"":                                                       "standard input is not a terminal, so give these flags:\n  --provider: where the machines come from: existing, libvirt, oci or proxmox",
		"--provider existing":                                    "standard input is not a terminal, so give these flags:\n  --server: the servers' private IPv4 addresses, separated by commas",
		"--provider aws":                                         `--provider: "aws" is not a provider; write existing, libvirt, oci or proxmox`,
		"--provider existing --server host":                      `--server: "host" is not an IPv4 address; write one such as 192.168.1.10`,
		"--provider libvirt --agents=-1":                         `--agents: "-1" is not a whole number; write one in digits`,
		"--provider libvirt --region a":                          "--region has no effect with --provider libvirt; leave it out",
		"--provider libvirt --path apps":                         "--path has no effect without --repo; add that, or leave it out",
		"--provider libvirt -o Port=1":                           "--option has no effect without --from; leave it out",
		"--provider libvirt --stack ../elsewhere":                `--stack: "../elsewhere" is not a valid stack name; use letters, digits, '-', '_' and '.'`,
		"--provider libvirt --cwd missing":                       `--cwd: "missing" is not a folder; give the one with Pulumi.yaml`,
		"--from a@b --agents 2":                                  "--agents has no effect with --from, which takes everything from the cluster; leave it out",
		"--from=-oProxyCommand=x":                                `--from: "-oProxyCommand=x" is not an SSH destination; write USER@HOST or USER@HOST:PORT`,
		"--provider existing --server 10.0.0.1 --agent 10.0.0.1": "nothing was written, because with these answers the stack file has 1 fault:\n  keelson:nodes.",
	} {
		emptyProject(t)
		status, _, stderr := keelson(t, "", append([]string{"init"}, strings.Fields(args)...)...)
		assert.Equal(t, 1, status, args)
		assert.Contains(t, stderr, "error: "+message, args)
		files, _ := filepath.Glob("*")
		assert.Equal(t, []string{"Pulumi.yaml"}, files, args)
	}
}

func TestInitOverwritesNothing(t *testing.T) {
	for _, args := range [][]string{{"init", "--provider", "libvirt"}, {"init", "--from", "admin@server"}} {
		emptyProject(t)
		require.NoError(t, os.WriteFile("Pulumi.main.yaml", []byte("mine"), 0o600))
		status, _, stderr := keelson(t, "", args...)
		assert.Equal(t, 1, status)
		assert.Equal(t, "error: Pulumi.main.yaml exists, and init overwrites no file; choose another --stack, or move the file away\n", stderr)
		assert.Equal(t, "mine", readFile(t, "Pulumi.main.yaml"))
	}
}

func readFile(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(name)
	require.NoError(t, err)
	return string(content)
}

// stubCluster puts an ssh on PATH that answers for one server, and a pulumi that runs the given cases of its first two words.
// Both log their arguments in the file "calls".
func stubCluster(t *testing.T, pulumiCases string) {
	t.Helper()
	emptyProject(t)
	report := strings.Join([]string{
		"unit", "k3s", "active",
		"unit-file", "k3s.service", "0 ExecStart=/usr/local/bin/k3s server",
		"fact", "data-dir", "/var/lib/rancher/k3s", "fact", "hostname", "one", "fact", "version", "v1.36.5+k3s1",
		"server-token", "token", "0 canary",
		"fact", "nodes", `{"items": [{"metadata": {"name": "one", "labels": {"node-role.kubernetes.io/control-plane": "true"}},
			"status": {"addresses": [{"type": "InternalIP", "address": "10.0.0.1"}]}}]}`,
		"fact", "complete", "true", "",
	}, "\x00")
	dir := t.TempDir()
	for name, script := range map[string]string{
		"ssh": `case "$*" in
			-G*gate*) printf 'user jumper\nhostname gate.example.com\nport 2200\n' ;;
			-G*) printf 'user admin\nhostname 10.0.0.1\nport 22\nproxyjump gate\n' ;;
			*) cat >/dev/null; printf 'Welcome\nkeelson:installation=` + base64.StdEncoding.EncodeToString([]byte(report)) + `\n' ;;
			esac`,
		"pulumi": `case "$1 $2" in ` + pulumiCases + ` esac`,
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\necho \"${0##*/} $*\" >>calls\n"+script), 0o700))
	}
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
}

func TestInitFromHandsTheTokenToPulumiOnStandardInput(t *testing.T) {
	stubCluster(t, `"stack export") exit 1 ;; "config set") cat >stdin; cp Pulumi.main.yaml before; sed 's/token: ""/token: {secure: x}/' before >Pulumi.main.yaml ;;`)
	status, stdout, stderr := keelson(t, "", "init", "--from", "one", "--secrets-provider", "awskms://key")
	require.Zero(t, status, stderr)
	assert.Equal(t, "canary\n", readFile(t, "stdin"))
	assert.NotContains(t, stdout+stderr+readFile(t, "calls")+readFile(t, "before"), "canary")
	assert.Contains(t, readFile(t, "calls"), "pulumi stack init --no-select --secrets-provider=awskms://key")
	assert.Contains(t, readFile(t, "calls"), "-oBatchMode=yes")
	assert.Contains(t, readFile(t, "before"), "    bastion:\n      host: gate.example.com\n      user: jumper\n      port: 2200\n")
}

func TestInitFromLeavesNoFileAfterAFailure(t *testing.T) {
	for cases, message := range map[string]string{
		`"stack export") echo '{"deployment": {"resources": [{}]}}' ;;`:         "the stack main exists and has resources, which a new stack file would replace; choose another --stack",
		`"stack export") echo '{}' ;; "config set") echo no key >&2; exit 1 ;;`: "`pulumi config set --secret --path keelson:k3s.token` failed: no key",
	} {
		stubCluster(t, cases)
		status, _, stderr := keelson(t, "", "init", "--from", "one")
		assert.Equal(t, 1, status)
		assert.Equal(t, "error: nothing was written: "+message+"\n", stderr)
		assert.NoFileExists(t, "Pulumi.main.yaml")
	}
}
