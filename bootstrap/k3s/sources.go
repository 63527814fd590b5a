package k3s

import _ "embed"

var (
	//go:embed agent.sh
	agentSource string
	//go:embed airgap.sh
	airgapSource string
	//go:embed apply.sh
	applySource string
	//go:embed credentials.sh
	credentialsSource string
	//go:embed datadir.sh
	dataDirSource string
	//go:embed drain.sh
	drainSource string
	//go:embed etcd.sh
	etcdSource string
	//go:embed guard.sh
	guardSource string
	//go:embed kube.sh
	kubeSource string
	//go:embed membership.sh
	membershipSource string
	//go:embed owner.sh
	ownerSource string
	//go:embed pods.sh
	podsSource string
	//go:embed preflight.sh
	preflightSource string
	//go:embed prepare.sh
	prepareSource string
	//go:embed reconcile.sh
	reconcileSource string
	//go:embed release.sh
	releaseSource string
	//go:embed restore.sh
	restoreSource string
	//go:embed server.sh
	serverSource string
	//go:embed service.sh
	serviceSource string
	//go:embed skew.sh
	skewSource string
	//go:embed uninstall.sh
	uninstallSource string
)
