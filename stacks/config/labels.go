package config

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/keelson/keelson/internal/sorted"
)

// Taint is a Kubernetes taint as kubectl spells it: key=value:Effect or key:Effect.
type Taint string

// UnmarshalText reads a taint, with its effect in any case.
func (t *Taint) UnmarshalText(text []byte) error {
	pair, effect, _ := strings.Cut(string(text), ":")
	key, value, _ := strings.Cut(pair, "=")
	if isLabelKey(key) && isLabelValue(value) {
		for _, known := range []string{"NoSchedule", "PreferNoSchedule", "NoExecute"} {
			if strings.EqualFold(strings.TrimSpace(effect), known) {
				*t = Taint(strings.TrimSuffix(pair, "=") + ":" + known)
				return nil
			}
		}
	}
	return errors.New("is not a taint; write key=value:Effect or key:Effect, with NoSchedule, PreferNoSchedule or NoExecute")
}

const labelRule = "at most 63 letters, digits, '.', '_' and '-', with a letter or digit at each end"

func (c *checker) checkLabels(labels map[string]string, at func(key string) path) {
	for _, key := range sorted.Keys(labels) {
		if !isLabelKey(key) {
			c.Fault(at(key), "%q cannot be a label's key; after an optional domain and '/', use %s", key, labelRule)
		} else if !isLabelValue(labels[key]) {
			c.Fault(at(key), "%q cannot be a label's value; use %s", labels[key], labelRule)
		}
	}
}

// maxAnnotationBytes is half of what Kubernetes allows an object, as K3s and others annotate a Node too.
const maxAnnotationBytes = 128 << 10

// managedAnnotations are the domains under which Keelson and K3s keep their own records.
var managedAnnotations = []string{"keelson", "k3s.io", "etcd.k3s.cattle.io"}

func (n *Node) checkAnnotations(c *checker) {
	size := 0
	for _, key := range sorted.Keys(n.Annotations) {
		at, value := n.at("annotations", key), n.Annotations[key]
		size += len(key) + len(value)
		domain, _, hasDomain := strings.Cut(key, "/")
		switch {
		case !isAnnotationKey(key):
			c.Fault(at, "%q cannot be an annotation's key; after an optional domain and '/', use at most 63 letters, digits, '.', '_' and '-'", key)
		case hasDomain && slices.Contains(managedAnnotations, domain):
			c.Fault(at, "%q is in a domain that Keelson or K3s keeps its own records in; use another", key)
		default:
			c.RefuseEncrypted(at, "is a Pulumi secret, but anyone who may read the Node would see it; put it in a Kubernetes Secret")
		}
	}
	if size > maxAnnotationBytes {
		c.Conflict(n.at("annotations"), "hold %d bytes; use at most %d", size, maxAnnotationBytes)
	}
}

var taintValue = regexp.MustCompile(`=[^:]*`)

func (n *Node) checkTaints(c *checker) {
	seen := map[string]Taint{}
	for i, taint := range n.Taints {
		identity := taintValue.ReplaceAllString(string(taint), "")
		if earlier, ok := seen[identity]; ok {
			c.Fault(n.at("taints").Index(i), "%q has the key and effect of %q; keep one", taint, earlier)
		}
		seen[identity] = taint
	}
}
