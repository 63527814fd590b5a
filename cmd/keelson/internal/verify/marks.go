package verify

import (
	"fmt"
	"slices"
	"strings"

	"github.com/keelson/keelson/cmd/keelson/internal/checklist"
	"github.com/keelson/keelson/internal/sorted"
)

// This file compares the Nodes' labels, annotations and taints. Controllers set many labels and annotations, so those of others are no finding.

// lifeLabel marks a Node as the stack's.
const lifeLabel = "keelson/life"

type taint struct{ Key, Value, Effect string }

// String spells it as the stack file does.
func (t taint) String() string { return strings.TrimSuffix(t.Key+"="+t.Value, "=") + ":" + t.Effect }

// isKubernetesOwn reports whether the taint mirrors a condition or a cordon, which other checks report.
func (t taint) isKubernetesOwn() bool {
	prefix, _, _ := strings.Cut(t.Key, "/")
	return prefix == "node.kubernetes.io" || prefix == "node.cloudprovider.kubernetes.io"
}

func (s *survey) judgeMarks() (results checklist.List) {
	for _, name := range sorted.Keys(s.contents) {
		for _, check := range []struct {
			name    string
			compare comparison
		}{{"labels", s.compareLabels}, {"annotations", s.compareAnnotations}, {"taints", s.compareTaints}} {
			result := checklist.Of(check.name, name)
			found := checklist.List{result.Skip("its Node could not be read")}
			if _, exists := s.api.nodes[name]; exists {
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

// setByKeelson returns what the reconcile step has noted as the stack's.
func (n kubeNode) setByKeelson(kind string) []string {
	return strings.Fields(n.Metadata.Annotations["keelson/"+kind])
}

func (s *survey) compareLabels(result checklist.Result, name string) (found checklist.List) {
	node, wanted := s.api.nodes[name], s.contents[name].Labels
	if node.Metadata.Labels[lifeLabel] == "" {
		found = append(found, result.Fail(lifeLabel+" is missing, by which Keelson knows its Nodes", s.reapply(name)))
	}
	for _, key := range sorted.Keys(wanted) {
		if value, isSet := node.Metadata.Labels[key]; !isSet {
			found = append(found, result.Fail(key+" is missing", s.reapply(name)))
		} else if value != wanted[key] {
			found = append(found, result.Fail(fmt.Sprintf("%s is %q, not %q", key, value, wanted[key]), s.reapply(name)))
		}
	}
	for _, label := range node.setByKeelson("labels") {
		key, _, _ := strings.Cut(label, "=")
		if hasKey(node.Metadata.Labels, key) && !hasKey(wanted, key) {
			found = append(found, result.Fail(key+" has left the stack file, and is still set", applyEdit))
		}
	}
	return found
}

func (s *survey) compareAnnotations(result checklist.Result, name string) (found checklist.List) {
	node, wanted := s.api.nodes[name], s.contents[name].Annotations
	for _, key := range sorted.Keys(wanted) {
		if value, isSet := node.Metadata.Annotations[key]; !isSet {
			found = append(found, result.Fail(key+" is missing", s.reapply(name)))
		} else if value != wanted[key] {
			found = append(found, result.Fail(key+" has another value", s.reapply(name)))
		}
	}
	for _, key := range node.setByKeelson("annotations") {
		if hasKey(node.Metadata.Annotations, key) && !hasKey(wanted, key) {
			found = append(found, result.Fail(key+" has left the stack file, and is still set", applyEdit))
		}
	}
	return found
}

func (s *survey) compareTaints(result checklist.Result, name string) (found checklist.List) {
	node := s.api.nodes[name]
	var wanted []taint
	for _, text := range s.contents[name].Taints {
		pair, effect, _ := strings.Cut(text, ":")
		key, value, _ := strings.Cut(pair, "=")
		wanted = append(wanted, taint{key, value, effect})
	}
	for _, t := range wanted {
		if !slices.Contains(node.Spec.Taints, t) {
			found = append(found, result.Fail(t.String()+" is missing", s.reapply(name)))
		}
	}
	for _, t := range node.Spec.Taints {
		switch {
		case t.isKubernetesOwn() || slices.ContainsFunc(wanted, func(w taint) bool { return w.Key == t.Key && w.Effect == t.Effect }):
		case slices.Contains(node.setByKeelson("taints"), t.String()):
			found = append(found, result.Fail(t.String()+" has left the stack file, and is still set", applyEdit))
		default:
			found = append(found, result.Warn(t.String()+" is not in the stack file",
				"Run `kubectl taint node NAME TAINT-`, or list it in the node's taints. Keelson removes only the taints that it has set."))
		}
	}
	return found
}

func hasKey(m map[string]string, key string) bool {
	_, has := m[key]
	return has
}
