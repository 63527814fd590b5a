package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

const (
	// The API server advertises the port that it listens on. So it uses the supervisor's port, on a separate loopback address.
	apiServerAddress = "127.0.0.2"
	apiServerURL     = "https://" + apiServerAddress + ":6443"
	// featureGates keeps the programs from waiting for resource.k8s.io, which is not served.
	featureGates = "feature-gates=DynamicResourceAllocation=false"
)

var (
	tlsDir = serverDir + "/tls/"
)

// controllers are those that nodes, workloads, services, evictions and volume claims need. The others are off to save CPU.
var controllers = strings.Fields(`
	daemonset-controller deployment-controller disruption-controller garbage-collector-controller job-controller
	namespace-controller node-ipam-controller node-lifecycle-controller persistentvolume-binder-controller
	persistentvolume-protection-controller persistentvolumeclaim-protection-controller pod-garbage-collector-controller
	replicaset-controller serviceaccount-controller serviceaccount-token-controller statefulset-controller
	taint-eviction-controller endpointslice-controller root-ca-certificate-publisher-controller`)

// startAPIServer returns once the API server is ready.
func (s *server) startAPIServer(p *process) error {
	serving, toKubelets := s.ServerCA.issueServer(apiServerAddress), s.ClientCA.issueClient("system:apiserver", "system:masters")
	if err := writeFiles(tlsDir, map[string][]byte{
		"service.key": s.ServiceAccounts.Key, "serving.crt": serving.Cert, "serving.key": serving.Key,
		"client-kube-apiserver.crt": toKubelets.Cert, "client-kube-apiserver.key": toKubelets.Key,
	}); err != nil {
		return err
	}
	encryption, err := s.encryptionFlags()
	if err != nil {
		return err
	}
	flags := []string{
		"bind-address=" + apiServerAddress, "secure-port=6443", "permit-port-sharing=true", "advertise-address=" + s.config.text("node-ip"),
		"etcd-servers=" + s.datastore().servers.all()[0], "service-cluster-ip-range=" + s.config.serviceCIDR(),
		"tls-cert-file=" + tlsDir + "serving.crt", "tls-private-key-file=" + tlsDir + "serving.key", "client-ca-file=" + tlsDir + "client-ca.crt",
		"service-account-key-file=" + tlsDir + "service.key", "service-account-signing-key-file=" + tlsDir + "service.key",
		"service-account-issuer=https://kubernetes.default.svc.cluster.local",
		"requestheader-client-ca-file=" + tlsDir + "server-ca.crt", "requestheader-allowed-names=" + frontProxyUser,
		"requestheader-username-headers=" + userHeader, "requestheader-group-headers=" + groupHeader,
		"authorization-mode=Node,RBAC", "enable-admission-plugins=NodeRestriction", "anonymous-auth=false",
		"kubelet-client-certificate=" + tlsDir + "client-kube-apiserver.crt", "kubelet-client-key=" + tlsDir + "client-kube-apiserver.key",
		"kubelet-certificate-authority=" + tlsDir + "server-ca.crt", "kubelet-preferred-address-types=InternalIP",
		"service-node-port-range=" + cmp.Or(s.config.text("service-node-port-range"), "30000-32767"),
		// These features only help large clusters.
		"enable-priority-and-fairness=false", "watch-cache=false", "profiling=false",
		// Each API group slows the start.
		"runtime-config=resource.k8s.io/v1=false,certificates.k8s.io/v1=false,flowcontrol.apiserver.k8s.io/v1=false", featureGates,
	}
	// A privileged pod could write the real machine's kernel settings. This flag comes last, so that no setting allows one.
	privileged := []string{fmt.Sprint("allow-privileged=", !hasRuntime())}
	// K3s logs each program's flags, even if they hold a secret.
	logf("info", "Running kube-apiserver %v", s.config["kube-apiserver-arg"])
	if err := p.start(program{name: "kube-apiserver", flags: slices.Concat(flags, encryption, s.config["kube-apiserver-arg"], privileged)}); err != nil {
		return err
	}
	return retryForever(p.ctx, "see the API server ready", func() error {
		if s.api.call(http.MethodGet, "/readyz", nil, nil) != nil {
			return errors.New("not yet")
		}
		return nil
	})
}

func (s *server) startControllerManager(p *process) error {
	if s.config.isOn("disable-controller-manager") {
		return nil
	}
	flags := []string{
		"service-account-private-key-file=" + tlsDir + "service.key", "root-ca-file=" + tlsDir + "server-ca.crt",
		"allocate-node-cidrs=true", "cluster-cidr=" + s.config.clusterCIDR(),
		"controllers=" + strings.Join(controllers, ","),
	}
	return p.start(program{name: "kube-controller-manager", flags: slices.Concat(s.leaderElectionFlags(), flags, s.config["kube-controller-manager-arg"])})
}

func (s *server) startScheduler(p *process) error {
	if s.config.isOn("disable-scheduler") {
		return nil
	}
	return p.start(program{name: "kube-scheduler", flags: slices.Concat(s.leaderElectionFlags(), s.config["kube-scheduler-arg"])})
}

// leaderElectionFlags are the leader election flags of the controller manager and the scheduler. The lease must outlast a stall of the machine, but a
// long lease delays the next leader. So only an emulated machine, which can stall for a minute, gets the long one.
func (s *server) leaderElectionFlags() []string {
	flags := []string{"kubeconfig=" + tlsDir + "admin.kubeconfig", "secure-port=0", "leader-elect-retry-period=4s", featureGates}
	if s.onSQLite {
		return append(flags, "leader-elect=false")
	}
	if isEmulated() {
		return append(flags, "leader-elect-lease-duration=120s", "leader-elect-renew-deadline=110s")
	}
	return append(flags, "leader-elect-lease-duration=30s", "leader-elect-renew-deadline=25s")
}
