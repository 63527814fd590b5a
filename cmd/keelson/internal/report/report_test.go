package report

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

type object = map[string]any

const (
	instance  = "oci:Core/instance:Instance"
	proxmoxVM = "proxmoxve:index/vmLegacy:VmLegacy"
)

// child returns a step as the engine prints it, for a resource of the component of that name.
func child(op, component, token, name string, states ...object) object {
	parent := fmt.Sprintf("keelson:%s:%s", component, map[string]string{"k3s": "Cluster", "addons": "Set", "argocd": "Installation"}[component])
	if strings.HasSuffix(parent, ":") {
		parent += "Fleet"
	}
	s := object{"op": op, "urn": fmt.Sprintf("urn:pulumi:prod::keelson::%s$%s::%s%s", parent, token, component, name)}
	states = append(states, object{}, object{})
	for i, key := range []string{"oldState", "newState"} {
		if op != []string{"create", "delete"}[i] {
			states[i]["parent"], s[key] = "urn:pulumi:prod::keelson::"+parent+"::"+component, states[i]
		}
	}
	return s
}

func nodeStep(op, name string) object {
	return child(op, "k3s", commandType, "-"+name, object{}, object{"inputs": object{"create": "bash -s"}})
}

func inputs(values object) object { return object{"inputs": values} }

// preview is of a stack with some servers, and an agent that has a public address.
func preview(t *testing.T, servers int, steps ...object) Stack {
	t.Helper()
	return fixture{servers: servers}.read(t, steps...)
}

// fixture is a preview but for its steps.
type fixture struct {
	servers int
	// messages are the program's; one that starts with "warning: " has that severity.
	messages []string
	// oci is that section of the config, as the engine prints it.
	oci         string
	lacksRecord bool
}

func (f fixture) read(t *testing.T, steps ...object) Stack {
	t.Helper()
	nodes := object{"worker": object{"role": "agent", "publicIp": "203.0.113.7"}}
	for i := range f.servers {
		nodes[fmt.Sprint("server-", i+1)] = object{"role": "server"}
	}
	stored := object{"schemaVersion": 1, "k3sVersion": "v1.36.5+k3s1", "nodes": nodes, "appliedSettings": "[secret]"}
	if f.lacksRecord {
		delete(stored, "appliedSettings")
	}
	var diagnostics []object
	for _, message := range f.messages {
		severity := "info"
		if strings.HasPrefix(message, "warning: ") {
			severity = "warning"
		}
		diagnostics = append(diagnostics, object{"severity": severity, "message": message + "\n"})
	}
	root := object{"op": "same", "urn": "urn:pulumi:prod::keelson::pulumi:pulumi:Stack::keelson-prod", "oldState": object{"outputs": stored}}
	text, err := json.Marshal(object{
		"steps": append(steps, root), "changeSummary": object{"same": 1}, "diagnostics": diagnostics,
		"config": object{"keelson:k3s": `{"version": "v1.36.5+k3s1"}`, "keelson:proxmox": `{"password": "canary"}`, "keelson:oci": f.oci},
	})
	require.NoError(t, err)
	return Read("file", text)
}

func TestTheWholeComment(t *testing.T) {
	stack := preview(t, 1,
		child("create", "oci", instance, "-new", object{}, inputs(object{"shapeConfig": object{"ocpus": 1, "memoryInGbs": 6}, "metadata": "canary"})),
		nodeStep("create", "new-preflight"), nodeStep("create", "new-apply"),
		child("update", "oci", instance, "-big", inputs(object{"shapeConfig": object{"ocpus": 1, "memoryInGbs": 6}}),
			inputs(object{"shapeConfig": object{"ocpus": 2, "memoryInGbs": 6}})),
		nodeStep("replace", "big-drain"), nodeStep("update", "big-apply"),
		nodeStep("update", "server-1-prepare"), nodeStep("replace", "server-1-apply"),
		nodeStep("update", "calm-apply"),
		child("delete", "oci", instance, "-worker"), nodeStep("delete", "worker-apply"),
		child("delete", "oci", "oci:Core/volume:Volume", "-worker.minio"),
		child("update", "oci", "oci:Core/volume:Volume", "-big.minio", inputs(object{"sizeInGbs": "50"}), inputs(object{"sizeInGbs": "60"})),
		child("same", "oci", "oci:Core/volume:Volume", "-calm.minio", object{"protect": true}),
		child("update", "oci", "oci:Core/securityList:SecurityList", "-0214"),
		child("update", "argocd", "kubernetes:core/v1:Secret", "-vault/config", inputs(object{"data": "canary"})),
		child("delete", "argocd", "kubernetes:helm.sh/v3:Release", "", object{"retainOnDelete": true}),
	)
	require.Equal(t, strings.ReplaceAll(`<!-- keelson-report -->

> [!CAUTION]
> **This change loses data or a public address.**
> - 'prod': the data disk 'minio' of 'worker' is deleted, with all that is on it
> - 'prod': the public address '203.0.113.7' goes with the machine of 'worker'

### Stack 'prod'

**Machines**

- 'big' changes: CPUs 1 → 2
- 'new' is **created**: CPUs 1, memory 6GiB
- 'worker' is **destroyed**, with its system disk and the local volumes on it

**Restarts**

- 'big' **reboots**, once it is drained
- K3s restarts on 'server-1'

**Cluster**

- Argo CD stays, but is no longer managed
- The secret 'vault/config' changes

**Disks and addresses**

- The data disk 'minio' of 'big' changes: disk 50GiB → 60GiB
- 'calm.minio' is no longer protected against deletion

<details><summary>Other changes: 2</summary>

- 'SecurityList' 'oci-0214' changes
- The settings of 'calm' are applied again; K3s restarts there only if it is not running

</details>
`, "'", "`"), Markdown([]Stack{stack}))
}

func TestWhatCountsAsALoss(t *testing.T) {
	const volume, none = "keelson-libvirt:index:Volume", ""
	for name, test := range map[string]struct {
		servers int
		steps   []object
		loss    string
	}{
		"a system disk":       {1, []object{child("replace", "libvirt", volume, "-a"), child("replace", "libvirt", "keelson-libvirt:index:Domain", "-a")}, none},
		"a libvirt data disk": {1, []object{child("replace", "libvirt", volume, "-a.data")}, "`data` of `a` is replaced by an empty one"},
		"a disk in two steps": {1, []object{child("delete", "libvirt", volume, "-a.data"), child("create", "libvirt", volume, "-a.data")}, "is replaced by an empty one"},
		"a disk that is kept": {1, []object{child("delete", "libvirt", volume, "-a.data", object{"retainOnDelete": true})}, none},
		"a Proxmox holder":    {1, []object{child("delete", "proxmox", proxmoxVM, "-a.data")}, "`data` of `a` is deleted"},
		"a Proxmox template":  {1, []object{child("delete", "proxmox", proxmoxVM, ".template-9000")}, none},
		"a reserved IP": {1, []object{child("delete", "oci", "oci:Core/publicIp:PublicIp", "-0214.web", object{"outputs": object{"ipAddress": "203.0.113.9"}})},
			"the reserved IP `203.0.113.9` of the balancer `web` is released"},
		"a balancer":             {1, []object{child("replace", "oci", "oci:NetworkLoadBalancer/networkLoadBalancer:NetworkLoadBalancer", "-0214.web")}, none},
		"the only server":        {1, []object{nodeStep("replace", "server-1-preflight")}, "no server that holds the cluster's data today remains"},
		"a restart":              {1, []object{nodeStep("replace", "server-1-apply")}, none},
		"three servers, in turn": {3, []object{nodeStep("replace", "server-1-preflight"), nodeStep("replace", "server-2-preflight"), nodeStep("replace", "server-3-preflight")}, none},
		"three servers, for good": {3, []object{nodeStep("delete", "server-1-apply"), nodeStep("delete", "server-2-apply"), nodeStep("delete", "server-3-apply")},
			"no server that holds"},
		"a restore":                         {3, []object{nodeStep("replace", "server-1-stop-k3s")}, "goes back to a snapshot"},
		"a restore, by the step's old name": {3, []object{nodeStep("replace", "server-1-halt")}, "goes back to a snapshot"},
		"a halt that runs none":             {3, []object{child("replace", "k3s", commandType, "-server-1-halt")}, none},
	} {
		stack := preview(t, test.servers, test.steps...)
		require.Equal(t, test.loss != none, stack.Loses(), name)
		require.Contains(t, strings.Join(stack.losses, "\n"), test.loss, name)
	}
}

func TestAnythingButAWholePreviewIsAFailure(t *testing.T) {
	for _, text := range []string{``, `canary`, `{}`, `[]`, `{"steps": [`, `{"steps": "canary"}`, `{"sequence": 0}`} {
		stack := Read("dev", []byte(text))
		require.True(t, stack.Failed(), text)
		require.Contains(t, Markdown([]Stack{stack}), "### Stack `dev`\n\n**The preview failed")
		require.NotContains(t, Markdown([]Stack{stack}), "canary")
	}
	require.Contains(t, Markdown([]Stack{preview(t, 1)}), "Nothing changes.")
}

func TestTextStaysText(t *testing.T) {
	for text, wanted := range map[string]string{
		"@team <img src=x>":  "`@team <img src=x>`",
		"a` [b](c) `":        "`` a` [b](c) ` ``",
		"one\n\n# two\u202e": "`one # two\ufffd`",
	} {
		require.Equal(t, wanted, code(text))
	}
	text, err := json.Marshal(object{"diagnostics": []object{{"severity": "error", "message": "\"\n```\n@team\x1b[0m\" is no address\n"}}})
	require.NoError(t, err)
	require.Contains(t, Markdown([]Stack{Read("dev", text)}), "\n````text\n\"\n```\n@team\ufffd[0m\" is no address\n````\n")
}

func TestALargeChangeFitsInAComment(t *testing.T) {
	var steps []object
	for i := range 500 {
		name := fmt.Sprint("-", strings.Repeat("n", 55), i)
		steps = append(steps, child("delete", "proxmox", proxmoxVM, name), child("delete", "proxmox", proxmoxVM, name+".data"))
	}
	stack := preview(t, 1, steps...)
	comment := Markdown([]Stack{stack, stack, stack})
	require.Less(t, len(comment), 65536)
	require.Regexp(t, `(?s)CAUTION.*> - and 1\d\d\d more\n\n### Stack`, comment)
}

func TestAnUninstallNamesTheLocalPathVolumes(t *testing.T) {
	comment := Markdown([]Stack{preview(t, 1, nodeStep("delete", "old-apply"), nodeStep("replace", "anew-preflight"), nodeStep("replace", "anew-apply"))})
	require.Contains(t, comment, "`old` **leaves** the cluster; the machine stays, without K3s; its local-path volumes are erased")
	require.Contains(t, comment, "`anew` is **reinstalled**; the local-path volumes on it are erased")
	require.NotContains(t, comment, "Restarts")
}

func TestHostSettingsAreNamedForNodesThatStay(t *testing.T) {
	comment := Markdown([]Stack{preview(t, 1,
		nodeStep("create", "first-configure"), nodeStep("update", "edited-configure"), nodeStep("delete", "bare-configure"),
		nodeStep("create", "new-configure"), nodeStep("create", "new-apply"), child("update", "k3s", commandType, "-offline-configure"))})
	require.Contains(t, comment, "`first` gets host settings")
	require.Contains(t, comment, "The host settings of `edited` are applied again")
	require.Contains(t, comment, "`bare` loses its host settings")
	require.Equal(t, 3, strings.Count(comment, "host settings"))
}

func TestAddonsAreNotTakenForArgoCD(t *testing.T) {
	stack := preview(t, 1,
		child("update", "addons", "kubernetes:helm.sh/v3:Release", "-kube-system/cilium"),
		child("delete", "addons", "kubernetes:core/v1:Secret", "-web/token@git", object{"retainOnDelete": true}),
		child("create", "argocd", "kubernetes:argoproj.io/v1alpha1:ApplicationSet", "-argocd/all"))
	require.Equal(t, []string{
		"Among the add-ons, the `Release` `kube-system/cilium` changes",
		"Among the add-ons, the `Secret` `web/token` stays, but is no longer managed",
		"The root `ApplicationSet` `argocd/all` is created",
	}, stack.cluster)
}

func TestProtectionThatMovesOffAStepIsNoNews(t *testing.T) {
	require.Empty(t, preview(t, 1, child("update", "k3s", commandType, "-server-1-apply", object{"protect": true})).assets)
	require.Len(t, preview(t, 1, child("same", "oci", instance, "-server-1", object{"protect": true})).assets, 1)
}
