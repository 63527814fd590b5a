package stacks

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/internal/mocks"
	"github.com/keelson/keelson/stacks/config"
)

const (
	pveProvider  = "pulumi:providers:proxmoxve proxmox"
	pveVM        = "proxmoxve:index/vmLegacy:VmLegacy proxmox"
	pveContainer = "proxmoxve:index/containerLegacy:ContainerLegacy proxmox"
	pveRules     = "proxmoxve:firewall/rulesLegacy:RulesLegacy proxmox"
	pveOptions   = "proxmoxve:firewall/optionsLegacy:OptionsLegacy proxmox"
	pveStep      = "command:remote:Command proxmox"
)

func proxmoxOutputs(args pulumi.MockResourceArgs) map[string]any {
	isHolder := strings.Contains(args.Name, ".")
	switch {
	case strings.HasSuffix(args.TypeToken, ":ContainerLegacy") && isHolder:
		return map[string]any{"mountPoints": []any{map[string]any{"pathInDatastore": "tank:subvol-of-" + args.Name, "size": "1G"}}}
	case strings.HasSuffix(args.TypeToken, ":VmLegacy") && isHolder:
		return map[string]any{"disks": []any{map[string]any{"datastoreId": "tank", "pathInDatastore": "disk-of-" + args.Name}}}
	case strings.HasSuffix(args.TypeToken, ":VmLegacy"):
		mac := args.Inputs["networkDevices"].ArrayValue()[0].ObjectValue()["macAddress"].StringValue()
		return map[string]any{"macAddresses": []any{mac}, "ipv4Addresses": []any{[]any{fmt.Sprint("192.168.30.", int(args.Inputs["vmId"].NumberValue())%100+2)}}}
	}
	return nil
}

// proxmoxWorld returns the world of an example, with each odd text of edits replaced by the next.
func proxmoxWorld(t *testing.T, example string, edits ...string) *mocks.World {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("..", "examples", example+".yaml"))
	require.NoError(t, err)
	for i := 0; i < len(edits); i += 2 {
		require.Contains(t, string(content), edits[i])
	}
	w := worldOfText(t, strings.NewReplacer(edits...).Replace(string(content)))
	w.Outputs = proxmoxOutputs
	return w
}

func runProxmox(t *testing.T, example string, edits ...string) *mocks.World {
	t.Helper()
	w := proxmoxWorld(t, example, edits...)
	require.NoError(t, w.Run(Run))
	return w
}

// requireInputs takes a JSON object of paths and their values. Null stands for an input that must be absent.
func requireInputs(t *testing.T, w *mocks.World, name, want string) {
	t.Helper()
	require.Contains(t, w.Names(), name)
	var values map[string]any
	require.NoError(t, json.Unmarshal([]byte(want), &values))
	for path, value := range values {
		if value == nil {
			assert.False(t, w.HasInput(name, path), "%s of %s", path, name)
		} else {
			assert.Equal(t, value, w.Input(name, path), "%s of %s", path, name)
		}
	}
}

func TestEveryExampleRuns(t *testing.T) {
	files, err := filepath.Glob("../examples/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		if text, _ := os.ReadFile(file); strings.Contains(string(text), "keelson:oci") {
			continue // Those need answers to their look-ups, and have tests of their own.
		}
		t.Run(filepath.Base(file), func(t *testing.T) {
			w := worldOf(t, file)
			others := w.Outputs
			w.Outputs = func(args pulumi.MockResourceArgs) map[string]any {
				if strings.HasPrefix(args.TypeToken, "proxmoxve:") {
					return proxmoxOutputs(args)
				}
				return others(args)
			}
			require.NoError(t, w.Run(Run))
			requireWhatTheFileAsksFor(t, w, file)
		})
	}
}

func requireWhatTheFileAsksFor(t *testing.T, w *mocks.World, file string) {
	t.Helper()
	cfg, report := config.LoadFile(file)
	require.NoError(t, report.Err())
	for _, node := range cfg.Nodes {
		assert.Contains(t, w.Dialled, "k3s-"+node.Name+"-apply")
	}
	for _, machine := range cfg.PlainMachines {
		assert.Contains(t, w.Changed, string(machine.Provider)+"-"+machine.Name)
		assert.NotContains(t, w.Changed, "k3s-"+machine.Name+"-apply")
	}
	assert.Equal(t, cfg.HasCluster(), slices.Contains(w.Dialled, "k3s-reconcile"))
	assert.Equal(t, cfg.ArgoCD != nil, slices.Contains(w.Names(), "keelson:argocd:Installation argocd"))
}

func TestProxmoxClonesLeaveNothingToDefaults(t *testing.T) {
	w := runProxmox(t, "proxmox-vms", "02:00:00:00:20:11", "02:00:00:00:20:aa")
	requireInputs(t, w, pveVM+"-k3s-worker-2", `{
		"vmId": 202, "name": "k3s-worker-2", "nodeName": "pve1", "started": true, "onBoot": true, "stopOnDestroy": true,
		"clone": {"vmId": 9000, "nodeName": "pve1", "full": true, "datastoreId": "app-1", "retries": 3},
		"disks": [{"interface": "scsi0", "datastoreId": "app-1", "size": 20, "iothread": true, "discard": "on"}],
		"scsiHardware": "virtio-scsi-single", "cdrom": {"fileId": "none", "interface": "ide0"}, "initialization.interface": "scsi30",
		"serialDevices": [{"device": "socket"}], "vga.type": "serial0",
		"cpu": {"cores": 2, "type": "x86-64-v2-AES"}, "memory.dedicated": 2048, "operatingSystem.type": "l26", "agent.enabled": false,
		"networkDevices": [{"bridge": "vnetsvc", "model": "virtio", "macAddress": "02:00:00:00:20:AB", "firewall": true}],
		"initialization.datastoreId": "app-1", "initialization.ipConfigs": [{"ipv4": {"address": "dhcp"}}],
		"initialization.userAccount.username": "keelson", "initialization.vendorDataFileId": null}`)
	requireInputs(t, w, pveProvider, `{"endpoint": "https://pve.example.com:8006/", "insecure": false, "ssh": null, "username": null}`)
	assert.True(t, w.Resources[pveProvider].Inputs["apiToken"].IsSecret())
	assert.Equal(t, "8.3.0", w.Resources[pveProvider].RegisterRPC.GetVersion())
	for name, registered := range w.Resources {
		assert.NotContains(t, fmt.Sprint(registered.Inputs), "local-lvm", name)
		assert.False(t, strings.HasPrefix(name, pveStep), "cloning needs no SSH to the host")
	}

	worker := w.Resources[pveVM+"-k3s-worker-2"].RegisterRPC
	assert.Subset(t, worker.GetIgnoreChanges(), []string{"clone", "disks[0].speed", "initialization.userAccount", "initialization.vendorDataFileId"})
	assert.True(t, worker.GetDeleteBeforeReplace())
	assert.False(t, worker.GetProtect())
	assert.True(t, w.Resources[pveVM+"-k3s-master"].RegisterRPC.GetProtect(), "the only server")
}

func TestProxmoxVMOptions(t *testing.T) {
	w := runProxmox(t, "proxmox-vms", "      vmId: 9000", "      vmId: 9000\n      linked: true\n      guestAgent: true\n      node: pve9",
		"    node: pve1", "    node: pve1\n    console: vga\n    cpuType: host\n    guestPassword: canary-guest")
	requireInputs(t, w, pveVM+"-k3s-master", `{
		"clone": {"vmId": 9000, "nodeName": "pve9", "full": false, "retries": 3}, "vga.type": "std", "serialDevices": [{"device": "socket"}],
		"cpu.type": "host", "agent.enabled": true, "agent.waitForIp": {"disabled": true}, "initialization.userAccount.password": "canary-guest"}`)
	assert.True(t, w.Resources[pveVM+"-k3s-master"].Inputs["initialization"].ContainsSecrets())
}

func TestProxmoxFirewallAdmitsK3sBeforeTheGroup(t *testing.T) {
	w := runProxmox(t, "mixed", "      firewallGroup: k3s", "      firewallGroup: k3s\n      adminCidrs: [10.8.0.0/24]")
	requireInputs(t, w, pveRules+"-small", `{
		"containerId": 412, "vmId": null, "nodeName": "pve2",
		"rules[0].dport": "22,6443", "rules[0].source": "10.8.0.0/24",
		"rules[1].dport": "2379:2380,5001,6443,10250", "rules[1].source": "192.168.41.0/24,192.168.42.20/32",
		"rules[4].type": "out", "rules[4].proto": "udp", "rules[4].dest": "192.168.41.0/24,192.168.42.20/32",
		"rules[5]": {"securityGroup": "k3s"}}`)
	requireInputs(t, w, pveOptions+"-server", `{"vmId": 410, "enabled": true, "dhcp": false, "radv": false}`)
	assert.Contains(t, w.Resources[pveRules+"-server"].RegisterRPC.GetReplaceOnChanges(), "vmId")
	requireInputs(t, runProxmox(t, "proxmox-vms"), pveOptions+"-k3s-master", `{"dhcp": true}`)
}

func TestProxmoxBuildsItsTemplateAndInstallsTheAgent(t *testing.T) {
	w := runProxmox(t, "proxmox-image", "amd64.qcow2", "amd64.img\n      imageChecksum: sha512:"+strings.Repeat("aB", 64))
	download := "proxmoxve:download/file:File proxmox.template-9100"
	requireInputs(t, w, download, `{"contentType": "import", "datastoreId": "local", "overwrite": false, "checksumAlgorithm": "sha512"}`)
	assert.Regexp(t, `^keelson-test-\w{8}-9100\.qcow2$`, w.Input(download, "fileName"))
	requireInputs(t, w, pveVM+".template-9100", `{
		"template": true, "started": false, "disks[0].importFrom": "proxmox.template-9100-id", "disks[0].size": 4, "initialization.datastoreId": "local-zfs"}`)
	requireInputs(t, w, pveVM+"-server", `{
		"agent": {"enabled": true, "timeout": "5m0s", "waitForIp": {"ipv4": true}}, "initialization.vendorDataFileId": "proxmox.agent-pve1-id"}`)
	requireInputs(t, w, pveProvider, `{"ssh": {"username": "root", "agent": true, "nodes": [{"name": "pve1", "address": "pve.example.com", "port": 22}]}}`)
	assert.True(t, w.Resources["proxmoxve:index/fileLegacy:FileLegacy proxmox.agent-pve1"].RegisterRPC.GetRetainOnDelete())

	server := w.Resources[pveVM+"-server"].RegisterRPC
	assert.Contains(t, strings.Join(server.GetDependencies(), " "), "template-9100")
	assert.Empty(t, server.GetPropertyDependencies()["clone"].GetUrns(), "a replaced template would take the node with it")
}

func TestProxmoxContainers(t *testing.T) {
	w := runProxmox(t, "proxmox-lxc", "        vmId: 101", "        vmId: 101\n        privileged: true")
	requireInputs(t, w, pveContainer+"-k8s-node-2", `{
		"vmId": 103, "started": true, "startOnBoot": true, "unprivileged": true, "features": {"nesting": true, "keyctl": true},
		"operatingSystem.type": "debian", "disk": {"datastoreId": "local-lvm", "size": 10, "acl": true, "replicate": true}, "memory": {"dedicated": 2048, "swap": 512},
		"networkInterfaces[0].name": "eth0", "initialization.hostname": "k8s-node-2",
		"initialization.ipConfigs": [{"ipv4": {"address": "192.168.137.12/24", "gateway": "192.168.137.1"}}]}`)
	requireInputs(t, w, pveContainer+"-k8s-master", `{"unprivileged": false, "features": {"nesting": true, "keyctl": false}}`)
	requireInputs(t, w, pveProvider, `{"endpoint": "https://192.168.137.100:8006/", "insecure": true, "username": "root@pam", "apiToken": ""}`)
	requireInputs(t, w, pveStep+".kernel-pve1", `{
		"connection.host": "192.168.137.100", "connection.password": "canary-pve-55d0", "connection.hostKey": "ssh-ed25519 key-of-proxmox.contact-pve1"}`)
	assert.Contains(t, w.Names(), pveStep+"-k8s-master")
	assert.NotContains(t, w.Names(), pveStep+"-k8s-node-1", "an unprivileged container stays confined")
	assert.Contains(t, strings.Join(w.Resources[pveContainer+"-k8s-node-1"].RegisterRPC.GetDependencies(), " "), "kernel-pve1")

	requireInputs(t, w, "command:remote:Command k3s-k8s-node-1-apply", `{"connection.user": "root"}`)
	assert.Contains(t, w.Input("command:remote:Command k3s-k8s-node-1-apply", "stdin"), "KubeletInUserNamespace=true")
	assert.NotContains(t, w.Input("command:remote:Command k3s-k8s-master-apply", "stdin"), "KubeletInUserNamespace")
	requireInputs(t, runProxmox(t, "proxmox-lxc", "debian-12", "ubuntu-24.04"), pveContainer+"-k8s-master", `{"operatingSystem.type": "ubuntu"}`)
}

func TestProxmoxCredentialsOfTheEnvironmentStayThere(t *testing.T) {
	t.Setenv("PROXMOX_VE_API_TOKEN", "env@pve!iac=canary-env")
	w := runProxmox(t, "proxmox-vms", "    apiToken:", "    # apiToken:")
	requireInputs(t, w, pveProvider, `{"apiToken": null, "username": null}`)
}

func TestProxmoxDataDisksBelongToHolders(t *testing.T) {
	w := runProxmox(t, "mixed")
	requireInputs(t, w, pveVM+"-storage.minio", `{"nodeName": "pve2", "started": false, "onBoot": false, "disks[0].fileFormat": "raw", "disks[0].size": 1}`)
	requireInputs(t, w, pveVM+"-storage", `{
		"disks[1].interface": "virtio0", "disks[1].serial": "minio", "disks[1].datastoreId": "tank", "disks[1].pathInDatastore": "disk-of-proxmox-storage.minio"}`)
	requireInputs(t, w, pveContainer+"-small", `{"mountPoints[0].volume": "tank:subvol-of-proxmox-small.cache", "mountPoints[0].path": "/mnt/cache"}`)
	requireInputs(t, w, pveContainer+"-small.cache", `{"networkInterfaces": []}`)
	assert.Equal(t, []string{"disks[1].serial", "disks[1].size", "vmId"}, w.Resources[pveVM+"-storage"].RegisterRPC.GetReplaceOnChanges())
	for _, holder := range []string{pveVM + "-storage.minio", pveContainer + "-small.cache"} {
		assert.True(t, w.Resources[holder].RegisterRPC.GetProtect(), holder)
		assert.Contains(t, w.Resources[holder].RegisterRPC.GetIgnoreChanges(), "vmId", holder)
		assert.GreaterOrEqual(t, w.Input(holder, "vmId"), 9e8, holder)
	}

	grown := proxmoxWorld(t, "mixed", "size: 1GiB\n          mount: /mnt/cache", "size: 5GiB\n          mount: /mnt/cache")
	require.ErrorContains(t, grown.Run(Run), "the data disk cache of small has 1G, and Pulumi cannot make that 5G without erasing it")
}

func TestProxmoxServerKeepsItsAddress(t *testing.T) {
	w := runProxmox(t, "proxmox-vms", "192.168.20.10", "192.168.20.9").Next()
	w.Config = proxmoxWorld(t, "proxmox-vms").Config
	require.ErrorContains(t, w.Run(Run), "k3s-master moves from 192.168.20.9 to 192.168.20.10")
}

func TestProxmoxContainersGetTheRootPassword(t *testing.T) {
	w := runProxmox(t, "proxmox-lxc", "    password: canary-pve-55d0", "    password: canary-pve-55d0\n    guestPassword: canary-guest")
	requireInputs(t, w, pveContainer+"-k8s-node-1", `{"initialization.userAccount.password": "canary-guest"}`)
	assert.True(t, w.Resources[pveContainer+"-k8s-node-1"].Inputs["initialization"].ContainsSecrets())
}
