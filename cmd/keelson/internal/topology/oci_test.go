package topology

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAnExistingNodeIsDrawnInItsAccount(t *testing.T) {
	require.Equal(t, `flowchart TB
  subgraph group0["Oracle Cloud account main · ap-seoul-1"]
    subgraph group1["existing VCN · 10.0.0.0/16"]
      balancer2(["ingress balancer<br>existing reserved public IP<br>443 → 443"])
      node3["master<br>server · 10.0.0.241"]:::server
      node4["worker<br>agent<br>1 CPU · 6GiB"]
      node4 --- disk5[("minio · existing volume<br>/mnt/minio-data")]
    end
  end
  balancer2 -.-> node4
  classDef server stroke-width:3px
`, draw(t, "lab/test/testdata/adopt-oci.yaml"))
}

func TestPortsAndBackupsAreDrawn(t *testing.T) {
	graph := draw(t, "cmd/keelson/internal/topology/testdata/oci-ports.yaml")
	require.Contains(t, graph, "7000-7001/tcp#43;udp → 30000-30001 checked on 80, 443 → 443 with PROXY from 192.0.2.0/24")
	require.Contains(t, graph, `[/"open ports<br>media · 40000-40100/udp from 2 ranges"/]`)
	require.Contains(t, graph, "data · 50GiB · silver backups")
	require.Contains(t, graph, "plain<br>plain machine")
	require.Equal(t, 1, strings.Count(graph, "-.->"), "a plain machine is no backend")
}
