package verify

import (
	"fmt"
	"slices"
	"strings"

	"github.com/keelson/keelson/cmd/keelson/internal/checklist"
	"github.com/keelson/keelson/internal/sorted"
)

// This file compares the Nodes' labels, annotations and taints. Controllers set many labels and annotations, so extra ones are not reported.

// installationLabel identifies a node's installation. Only Nodes that Keelson manages have it.
const installationLabel = "keelson/life"

type taint struct{ Key, Value, Effect string }

// String spells it as the stack file does.
func (t taint) String() string { return strings.TrimSuffix(t.Key+"="+t.Value, "=") + ":" + t.Effect }

// isKubernetesOwn reports whether the taint mirrors a condition or a cordon, which other checks report.
func (t taint) isKubernetesOwn() bool {
	prefix, _, _ := strings.Cut(t.Key, "/")
	return prefix == "node.kubernetes.io" || prefix == "node.cloudprovider.kubernetes.io"
}

func (o *observations) checkNodeMetadata() (results checklist.List) {
	for _, name := range sorted.Keys(o.desired) {
		for _, check := range []struct {
			name    string
			compare comparison
		}{{"labels", o.compareLabels}, {"annotations", o.compareAnnotations}, {"taints", o.compareTaints}} {
			result := checklist.Of(check.name, name)
			found := checklist.List{result.Skip("its Node could not be read")}
			if _, exists := o.api.nodes[name]; exists {
				found = check.compare(result, name)
			}
			if len(found) == 0 {
				found = checklist.List{result.OK("as in the stack file")}
			}
			results = append(results, found...)
		}
	}
	return results
}

// setByKeelson returns the labels, annotations or taints that the reconcile step has recorded as set by Keelson.
func (n kubeNode) setByKeelson(kind string) []string {
	return strings.Fields(n.Metadata.Annotations["keelson/"+kind])
}

func (o *observations) compareLabels(result checklist.Result, name string) (found checklist.List) {
	node, wanted := o.api.nodes[name], o.desired[name].Labels
	if node.Metadata.Labels[installationLabel] == "" {
		found = append(found, result.Fail(installationLabel+" is missing; Keelson recognises its Nodes by that label", o.reapplyRemedy(name)))
	}
	for _, key := range sorted.Keys(wanted) {
		if value, isSet := node.Metadata.Labels[key]; !isSet {
			found = append(found, result.Fail(key+" is missing", o.reapplyRemedy(name)))
		} else if value != wanted[key] {
			found = append(found, result.Fail(fmt.Sprintf("%s is %q, not %q", key, value, wanted[key]), o.reapplyRemedy(name)))
		}
	}
	for _, label := range node.setByKeelson("labels") {
		key, _, _ := strings.Cut(label, "=")
		if hasKey(node.Metadata.Labels, key) && !hasKey(wanted, key) {
			found = append(found, result.Fail(key+" is no longer in the stack file, but is still set", applyRemedy))
		}
	}
	return found
}

func (o *observations) compareAnnotations(result checklist.Result, name string) (found checklist.List) {
	node, wanted := o.api.nodes[name], o.desired[name].Annotations
	for _, key := range sorted.Keys(wanted) {
		if value, isSet := node.Metadata.Annotations[key]; !isSet {
			found = append(found, result.Fail(key+" is missing", o.reapplyRemedy(name)))
		} else if value != wanted[key] {
			found = append(found, result.Fail(key+" has another value", o.reapplyRemedy(name)))
		}
	}
	for _, key := range node.setByKeelson("annotations") {
		if hasKey(node.Metadata.Annotations, key) && !hasKey(wanted, key) {
			found = append(found, result.Fail(key+" is no longer in the stack file, but is still set", applyRemedy))
		}
	}
	return found
}

func (o *observations) compareTaints(result checklist.Result, name string) (found checklist.List) {
	node := o.api.nodes[name]
	var wanted []taint
	for _, text := range o.desired[name].Taints {
		pair, effect, _ := strings.Cut(text, ":")
		key, value, _ := strings.Cut(pair, "=")
		wanted = append(wanted, taint{key, value, effect})
	}
	for _, t := range wanted {
		if !slices.Contains(node.Spec.Taints, t) {
			found = append(found, result.Fail(t.String()+" is missing", o.reapplyRemedy(name)))
		}
	}
	for _, t := range node.Spec.Taints {
		switch {
		case t.isKubernetesOwn() || slices.ContainsFunc(wanted, func(w taint) bool { return w.Key == t.Key && w.Effect == t.Effect }):
		case slices.Contains(node.setByKeelson("taints"), t.String()):
			found = append(found, result.Fail(t.String()+" is no longer in the stack file, but is still set", applyRemedy))
		default:
			found = append(found, result.Warn(t.String()+" is not in the stack file",
				"Run `kubectl taint node NAME TAINT-`, or list it in the node's taints. Keelson removes only the taints that it has set."))
		}
	}
	return found
}

func hasKey[V any](m map[string]V, key string) bool {
	_, has := m[key]
	return has
}
