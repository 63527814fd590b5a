package report

import (
	"encoding/json"

	"github.com/keelson/keelson/stacks/config"
)

// describeVIP names a change of the API's address, after which each copy of the kubeconfig has to be fetched again.
func (r reader) describeVIP(values map[string]string) {
	var section struct{ VIP string }
	err := json.Unmarshal([]byte(values[config.Namespace+":k3s"]), &section)
	// A section that is secret as a whole is no JSON.
	if err != nil || r.Failed() {
		return
	}
	from, to := r.last.VIP, section.VIP
	switch {
	case from == to:
	case from == "":
		add(&r.cluster, "The API gets the virtual IP %s", code(to))
	case to == "":
		add(&r.cluster, "The API gives up the virtual IP %s, so kubeconfigs that name it stop working", code(from))
	default:
		add(&r.cluster, "The API moves from the virtual IP %s to %s, so kubeconfigs that name the first stop working", code(from), code(to))
	}
}
