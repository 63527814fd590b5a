package changes

import (
	"fmt"
	"slices"
	"strings"

	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/internal/summary"
	"github.com/keelson/keelson/stacks/config"
)

// Cautions returns a sentence or two for each change that is dangerous, though it may lose no disk.
// A new stack has nothing to endanger. Without a record, only what the last outputs show is compared.
func (u Update) Cautions() []string {
	if u.isNewStack() {
		return nil
	}
	cautions := slices.Concat(u.nodeCautions(), u.rawDiskCautions(), u.addonCautions(), u.argoCDCautions())
	if u.wasProtected() && !u.cfg.Protect {
		cautions = append(cautions, "Protection is turned off, so an edit or a destroy can delete data disks, reserved IPs and an only server (protect).")
	}
	if u.old != nil {
		cautions = slices.Concat(cautions, u.newRisks(), u.portCautions(), u.pruneCautions())
	}
	return cautions
}

// wasProtected asks the record first, as a stack without a cluster does not export the key.
func (u Update) wasProtected() bool {
	if u.old != nil {
		return u.old.Facts.Protect
	}
	return u.last.Record.Protect
}

func (u Update) newRisks() (cautions []string) {
	getsCluster := u.last.K3sVersion == ""
	for id, caution := range risksOf(u.cfg) {
		// A cluster that is only now created has no pods or components to lose.
		isAboutWorkloads := strings.HasPrefix(id, "taint-") || strings.HasPrefix(id, "disable-")
		if caution != "" && !slices.Contains(u.old.Facts.Risks, id) && (!getsCluster || !isAboutWorkloads) {
			cautions = append(cautions, caution)
		}
	}
	slices.Sort(cautions)
	return slices.Compact(cautions)
}

func (u Update) portCautions() (cautions []string) {
	for _, balancer := range sorted.Keys(u.next.Facts.PublicPorts) {
		var opened []string
		for _, ports := range u.next.Facts.PublicPorts[balancer] {
			if !covers(u.old.Facts.PublicPorts[balancer], ports) {
				opened = append(opened, ports.String())
			}
		}
		if len(opened) == 0 {
			continue
		}
		place := "The nodes in Oracle Cloud open"
		if balancer != "" {
			place = fmt.Sprintf("The load balancer %q opens", balancer)
		}
		cautions = append(cautions, fmt.Sprintf("%s %s to everyone.", place, strings.Join(opened, ", ")))
	}
	return cautions
}

func (u Update) pruneCautions() (cautions []string) {
	for _, name := range sorted.Keys(u.next.Facts.RootApps) {
		old, existed := u.old.Facts.RootApps[name]
		next := u.next.Facts.RootApps[name]
		if !existed || !next.Prunes {
			continue
		}
		changed := slices.DeleteFunc(sorted.Keys(next.Source), func(key string) bool { return next.Source[key] == old.Source[key] })
		if caution := summary.PruneCaution(name, old.Prunes, changed); caution != "" {
			cautions = append(cautions, caution)
		}
	}
	return cautions
}

// nodeCautions counts a node as rebuilt by its generation and provider. The report also sees the machines that a provider replaces.
func (u Update) nodeCautions() (cautions []string) {
	before, after, rebuilt := map[config.Role]int{}, map[config.Role]int{}, map[config.Role]int{}
	for _, node := range u.last.Nodes {
		before[config.Role(node.Role)]++
	}
	for _, node := range u.cfg.Nodes {
		after[node.Role]++
		old, existed := u.last.Nodes[node.Name]
		if existed && old.Role == string(node.Role) && (old.Generation != node.Generation || old.Provider != string(node.Provider)) {
			rebuilt[node.Role]++
		}
	}
	caution := summary.RebuildCaution(
		summary.Rebuilt{Count: rebuilt[config.Server], Of: before[config.Server]},
		summary.Rebuilt{Count: rebuilt[config.Agent], Of: before[config.Agent]})
	if caution != "" {
		cautions = append(cautions, caution)
	}
	const fewestForHA = 3
	if before[config.Server] >= fewestForHA && after[config.Server] < fewestForHA && u.cfg.HasCluster() {
		cautions = append(cautions, "Fewer than three servers remain, so the cluster no longer survives the loss of one.")
	}
	if before[config.Agent] > 0 && after[config.Agent] == 0 && u.cfg.HasCluster() {
		cautions = append(cautions, "All agents leave, so their pods have only the servers to run on.")
	}
	return cautions
}

// rawDiskCautions gives one caution for all nodes that have a disk of the same name.
func (u Update) rawDiskCautions() (cautions []string) {
	nowRaw, nowMounted := map[string][]string{}, map[string][]string{}
	for _, node := range u.cfg.Nodes {
		old, existed := u.last.Nodes[node.Name]
		for name, disk := range node.DataDisks {
			wasRaw := old.RawDisks != nil && (*old.RawDisks)[name] != ""
			wasMounted := existed && !wasRaw && u.old != nil && slices.Contains(u.old.Facts.MountedDisks, name)
			switch {
			case wasRaw && !disk.Raw:
				nowMounted[name] = append(nowMounted[name], node.Name)
			case wasMounted && disk.Raw:
				nowRaw[name] = append(nowRaw[name], node.Name)
			}
		}
	}
	for _, name := range sorted.Keys(nowRaw) {
		cautions = append(cautions, fmt.Sprintf("The data disk %q of %s is raw from now on: it is neither formatted nor mounted.", name, nameNodes(nowRaw[name])))
	}
	for _, name := range sorted.Keys(nowMounted) {
		cautions = append(cautions, fmt.Sprintf("The data disk %q of %s is no longer raw: the update stops unless it holds a filesystem to mount.",
			name, nameNodes(nowMounted[name])))
	}
	return cautions
}

func nameNodes(names []string) string {
	if len(names) == 1 {
		return fmt.Sprintf("%q", names[0])
	}
	return fmt.Sprintf("%q and %s", names[0], count(len(names)-1, "other node"))
}

func (u Update) addonCautions() (cautions []string) {
	for _, name := range sorted.Keys(u.last.Addons) {
		addon, stays := u.cfg.Addons[name]
		switch {
		case u.last.Addons[name].ManagedByGit:
		case !stays:
			cautions = append(cautions, fmt.Sprintf("The add-on %q is uninstalled, with its workloads.", name))
		case addon.ManagedByGit:
			cautions = append(cautions, fmt.Sprintf("The add-on %q is handed over to Git, which cannot be undone.", name))
		}
	}
	return cautions
}

func (u Update) argoCDCautions() (cautions []string) {
	old, next := u.last.ArgoCD, u.cfg.ArgoCD
	switch {
	case old == nil || next == nil && old.ManagedByGit:
		return nil
	case next == nil:
		return []string{"Argo CD is uninstalled. Its workloads stay, and nothing syncs them."}
	case next.ManagedByGit && !old.ManagedByGit:
		cautions = append(cautions, "Argo CD's release is handed over to Git, which cannot be undone.")
	}
	for _, name := range old.Apps {
		if _, stays := next.Apps[name]; !stays {
			cautions = append(cautions, fmt.Sprintf("The root app %q is deleted. If it is an ApplicationSet or has Argo CD's finalizer, "+
				"its workloads are deleted too; otherwise they stay.", name))
		}
	}
	return cautions
}
