// Package outputs holds the types of a Keelson stack's outputs, for programs that read them.
// Within one schema version, fields are only ever added.
package outputs

// SchemaVersion is the version of the outputs that this release writes.
const SchemaVersion = 1

// Outputs is what `pulumi stack output --json --show-secrets` prints.
// A stack without a cluster has only SchemaVersion, Nodes, LoadBalancers, SSHPrivateKey and AppliedSettings.
type Outputs struct {
	SchemaVersion int             `json:"schemaVersion"`
	Nodes         map[string]Node `json:"nodes"`
	// K3sVersion is the release that the last update installed.
	K3sVersion string `json:"k3sVersion"`
	// LeadServer is the server that other nodes join through.
	LeadServer string `json:"leadServer"`
	// APIURL is the Kubernetes API as the operator reaches it, PrivateAPIURL as the nodes do.
	APIURL        string                  `json:"apiUrl"`
	PrivateAPIURL string                  `json:"privateApiUrl"`
	LoadBalancers map[string]LoadBalancer `json:"loadBalancers"`
	// VIP is the virtual IP that a healthy server holds, if the stack has one.
	VIP string `json:"vip,omitempty"`
	// Addons is nil for a stack that has never had one.
	Addons map[string]Addon `json:"addons,omitzero"`
	// ArgoCD is nil for a stack that ends at K3s.
	ArgoCD *ArgoCD `json:"argocd,omitempty"`
	// KubeconfigExpires is when the kubeconfigs' client certificate expires, in RFC 3339.
	KubeconfigExpires string `json:"kubeconfigExpires"`
	// PodCIDR and ServiceCIDR are the cluster's own ranges.
	PodCIDR     string `json:"podCidr"`
	ServiceCIDR string `json:"serviceCidr"`
	Record      Record `json:"record"`

	// The rest are secrets.
	Kubeconfig        string `json:"kubeconfig"`
	PrivateKubeconfig string `json:"privateKubeconfig"`
	ServerToken       string `json:"serverToken"`
	AgentToken        string `json:"agentToken"`
	// FormerServerTokens decrypt the snapshots from before a rotation, the latest first.
	FormerServerTokens []string `json:"formerServerTokens,omitempty"`
	// SSHPrivateKey is set only where the key was made for the stack.
	SSHPrivateKey string `json:"sshPrivateKey,omitempty"`
	// AppliedSettings is what the next preview compares the stack file with. Its format is Keelson's own, and may change.
	AppliedSettings string `json:"appliedSettings,omitempty"`
}

// Node is one machine of the stack.
type Node struct {
	// Role is server, agent, or none for a machine that is not in the cluster.
	Role       string `json:"role"`
	Provider   string `json:"provider"`
	PrivateIP  string `json:"privateIp"`
	SSHHost    string `json:"sshHost"`
	SSHPort    int    `json:"sshPort"`
	SSHUser    string `json:"sshUser"`
	SSHCommand string `json:"sshCommand"`
	// HostKey is the pinned key, as in known_hosts. A machine with the role none has none.
	HostKey    string `json:"hostKey"`
	Generation int    `json:"generation"`

	// These are set where they apply.
	PublicIP string   `json:"publicIp,omitempty"`
	Account  string   `json:"account,omitempty"`
	VMID     int      `json:"vmId,omitempty"`
	MAC      string   `json:"mac,omitempty"`
	Bastion  *Bastion `json:"bastion,omitempty"`
	// FormerVIPs are a server's earlier virtual IPs, separated by spaces. Its certificate still names them.
	FormerVIPs string `json:"formerVips,omitempty"`
	// RawDisks holds the device of each raw data disk by its name. It is a pointer so that nodes can be compared.
	RawDisks *map[string]string `json:"rawDisks,omitempty"`
}

// Bastion is the jump host in front of a node.
type Bastion struct {
	Host    string `json:"host"`
	Port    int    `json:"port"`
	User    string `json:"user"`
	HostKey string `json:"hostKey"`
}

// LoadBalancer is a load balancer in front of the nodes.
type LoadBalancer struct {
	PublicIP  string              `json:"publicIp"`
	Listeners map[string]Listener `json:"listeners"`
}

// Listener is one port of a load balancer, or a range of them.
type Listener struct {
	Port       int `json:"port"`
	TargetPort int `json:"targetPort"`
	// EndPort is the last port of a range, whose target ports count up; 0 for one port.
	EndPort int `json:"endPort,omitempty"`
	// Protocol is "udp" or "both"; empty for TCP.
	Protocol string `json:"protocol,omitempty"`
	// ProxyProtocol says that each TCP connection starts with a PROXY v2 header.
	ProxyProtocol bool `json:"proxyProtocol,omitempty"`
	// HealthCheckPort is the TCP port on which the nodes are checked; 0 for the target port.
	HealthCheckPort int `json:"healthCheckPort,omitempty"`
}

// Addon describes one of the cluster's add-ons.
type Addon struct {
	ManagedByGit bool `json:"managedByGit"`
}

// ArgoCD describes the cluster's Argo CD.
type ArgoCD struct {
	Namespace    string `json:"namespace"`
	ManagedByGit bool   `json:"managedByGit"`
	// Apps names the root applications.
	Apps []string `json:"apps"`
}

// Record is what the next update needs to know of this one.
type Record struct {
	// Protect is the stack file's key protect.
	Protect bool `json:"protect"`
	// Renewals counts the times that all certificates have been renewed.
	Renewals int `json:"renewals"`
	// Restore is the stack file's k3s.restore. Restoration identifies the last restore, also once that key is gone.
	Restore     string `json:"restore"`
	Restoration string `json:"restoration"`
	// ReleaseLeftToGit says that Argo CD's Helm release is in the cluster and no longer in the stack.
	ReleaseLeftToGit bool `json:"releaseLeftToGit"`
}
