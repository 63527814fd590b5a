package argocd

import (
	"fmt"
	"slices"

	"github.com/keelson/keelson/bootstrap/internal/deploy"
)

// isArgoCD recognises the chart's workloads and those of Argo's plain manifests, with or without the server.
func isArgoCD(workload deploy.Metadata) bool {
	return workload.Labels["app.kubernetes.io/part-of"] == "argocd" ||
		slices.Contains([]string{"argocd-server", "argocd-application-controller"}, workload.Name)
}

// isPreexisting reports whether the cluster had Argo CD before this stack did. Such an installation counts as managed by Git.
func (in *installer) isPreexisting() (bool, error) {
	cluster, previous := in.args.Cluster, in.target.Previous
	if !cluster.IsAdopted && !cluster.IsRestored || previous.Release(in.release()) != nil {
		return false, nil
	}
	if _, isMarked := previous.Stashes[in.name+deploy.MarkerSuffix]; isMarked {
		return true, nil
	}
	inventory, err := in.target.Inventory()
	if err != nil || inventory.IsUnfinished(in.release()) {
		return false, err
	}
	workloads := slices.DeleteFunc(slices.Clone(inventory.Workloads), func(w deploy.Metadata) bool { return !isArgoCD(w) })
	switch {
	case len(workloads) == 0:
		return false, nil
	case !slices.ContainsFunc(workloads, func(w deploy.Metadata) bool { return w.Namespace == Namespace }):
		return false, fmt.Errorf("the cluster has an Argo CD in the namespace %s, and Keelson's apps and repositories go to %s; "+
			"remove the argocd section to leave it as it is", workloads[0].Namespace, Namespace)
	case in.args.ManagedByGit:
		return true, nil
	}
	return true, in.ctx.Log.Warn("the cluster has an Argo CD, which is left as it is: argocd.chart, values and anonymous have no effect; see docs/adoption.md", nil)
}
