package report

import "strings"

// This file holds all that the report knows of the program's resources. Their types never change, and their names only by an alias.

// role is what a resource is to an operator.
type role int

const (
	// unlisted is left out of the report.
	unlisted role = iota
	// other is listed by its type and name.
	other
	machine
	dataDisk
	reservedIP
	balancer
	// netboxAddress is a node's record in NetBox.
	netboxAddress
	cluster
	argoCD
	rootApp
	secret
	// addon is a release or an object of an add-on, and rootManifest an object of a root that is no Application.
	addon
	rootManifest

	// preflight is replaced as a node is reinstalled.
	preflight
	// adoption exists for a node that came with its K3s, and prepare has a delete command where K3s is uninstalled in the end.
	adoption
	prepare
	// install puts K3s on a node: it is created as the node joins, replaced as K3s restarts and deleted as the node leaves.
	install
	// drain is replaced for an upgrade, a rebuild, or a change that restarts the machine.
	drain
	// stopK3s runs on the servers before a restore.
	stopK3s
	// configure holds a node's packages, files, sysctls, services and commands. A node without any has none.
	configure
	// patch, reboot and reapply exist only where the host key of that name acts on a node.
	patch
	reboot
	reapply
	// snapshot comes before a change of the servers, and rotation gives the cluster new tokens. Neither belongs to a node.
	snapshot
	rotation
)

// nodeSteps holds the roles of a node's SSH steps, which are named NODE-STEP.
// A step that was renamed has both names here, because a preview shows the old one when it deletes the step.
var nodeSteps = map[string]role{
	"preflight": preflight, "adopt": adoption, "prepare": prepare, "configure": configure, "drain": drain, "apply": install,
	"patch": patch, "reboot": reboot, "reapply": reapply,
	"stop-k3s": stopK3s, "halt": stopK3s,
}

// clusterSteps holds the roles of the SSH steps that belong to no node.
var clusterSteps = map[string]role{"snapshot": snapshot, "rotate-tokens": rotation, "rotate": rotation}

// identifyCommand returns the role of one of the cluster's SSH steps, and the name of its node.
func identifyCommand(name string) (role, string) {
	if stepRole, ok := clusterSteps[name]; ok {
		return stepRole, ""
	}
	for step, stepRole := range nodeSteps {
		if node, ok := strings.CutSuffix(name, "-"+step); ok {
			return stepRole, node
		}
	}
	return unlisted, name
}

// kind is a resource type. Where machines and data disks share one, a disk's name is NODE.DISK.
type kind struct {
	// undotted is the role of a resource whose name has no dot, and dotted that of one whose name has.
	undotted, dotted role
	sizes            []size
}

// size is an input that may be shown.
type size struct {
	label, path string
	// unit is the input's in bytes; 0 for a count.
	unit float64
}

const mib, gib = 1 << 20, 1 << 30

// handedOver ends the name of an add-on's resource that is managed by Git.
const handedOver = "@git"

const commandType = "command:remote:Command"

var kinds = withProviderKinds(map[string]kind{
	"keelson:k3s:Cluster":                         {cluster, cluster, nil},
	"keelson-netbox:index:Claim":                  {unlisted, unlisted, nil},
	"keelson-netbox:index:Address":                {netboxAddress, netboxAddress, nil},
	"kubernetes:helm.sh/v3:Release":               {argoCD, argoCD, nil},
	"kubernetes:argoproj.io/v1alpha1:Application": {rootApp, rootApp, nil},
	"kubernetes:core/v1:Secret":                   {secret, secret, nil},
})

// identify returns a step's role, and the name of its node or thing.
func identify(s step) (role, string) {
	token, name := s.URN.Type().String(), s.name()
	k, known := kinds[token]
	parent := ""
	if s.parent().IsValid() {
		parent = s.parent().Type().String()
	}
	isInCluster := strings.HasPrefix(token, "kubernetes:")
	switch {
	case isInCluster && parent == "keelson:addons:Set":
		return addon, strings.TrimSuffix(name, handedOver)
	case isInCluster && parent == "keelson:argocd:Installation" && !known && token != "kubernetes:core/v1:Namespace":
		return rootManifest, name
	case token == commandType && kinds[parent].undotted == cluster:
		return identifyCommand(name)
	case !known && (strings.HasPrefix(token, "pulumi:") || strings.HasPrefix(token, "keelson:")):
		return unlisted, name
	// What a fleet's machines share, such as a template, is named FLEET.THING.
	case !known || k.undotted == machine && name == s.URN.Name():
		return other, s.URN.Name()
	case strings.Contains(name, "."):
		return k.dotted, name
	}
	return k.undotted, name
}
