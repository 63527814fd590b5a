package topology

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/stacks/config"
)

func draw(t *testing.T, file string) string {
	t.Helper()
	cfg, report := config.LoadFile(filepath.Join("..", "..", "..", "..", file))
	require.NoError(t, report.Err())
	return Mermaid(cfg)
}

func TestTheReadmeShowsTodaysProductionGraph(t *testing.T) {
	page, err := os.ReadFile(filepath.Join("..", "..", "..", "..", "README.md"))
	require.NoError(t, err)
	require.Contains(t, string(page), "```mermaid\n"+draw(t, "Pulumi.prod.yaml")+"```\n", "paste in what `keelson graph Pulumi.prod.yaml` prints")
}

func TestABridgeWithItsNodes(t *testing.T) {
	require.Equal(t, `flowchart TB
  subgraph group0["libvirt qemu#43;ssh#58;//root#64;hypervisor/system"]
    subgraph group1["bridge br0 · 198.51.100.0/24"]
      node2["server<br>server · 198.51.100.199<br>2 CPU · 2GiB"]:::server
      node3["worker<br>agent<br>1 CPU · 1GiB"]
    end
  end
  classDef server stroke-width:3px
`, draw(t, "examples/libvirt-bridge.yaml"))
}

func TestAVirtualIPLeadsToEachServer(t *testing.T) {
	require.Contains(t, draw(t, "examples/virtual-ip.yaml"), `
  vip(["Kubernetes API<br>virtual IP · 192.168.50.9"])
  vip -.- node2
  vip -.- node3
  vip -.- node4
`)
}

func TestTextStaysText(t *testing.T) {
	require.Equal(t, `"a#34;#93; #60;b#62;#10;#96;#35;<br>end"`, label("a\"] <b>\n`#", "end"))
}

func TestAddonsAreDrawnInTheirOrder(t *testing.T) {
	cfg := &config.Config{Addons: map[string]config.Addon{"cni": {Chart: &config.AddonChart{Version: "1.2.3"}}, "dns": {After: []string{"cni"}}}}
	require.Contains(t, Mermaid(cfg), `
    addon1["cni<br>chart 1.2.3"]
    addon2["dns<br>manifest"]
    addon1 --> addon2
`)
}

func TestNetBoxLeadsToItsMachines(t *testing.T) {
	chart := draw(t, "lab/test/testdata/netbox.yaml")
	require.Contains(t, chart, `node2["box-1<br>plain machine<br>`)
	require.Contains(t, chart, "netbox([\"NetBox<br>192.168.20.0/29\"])\n  netbox -.-> node2\n  netbox -.-> node3\n")
	require.Contains(t, draw(t, "examples/libvirt-plain.yaml"), "<br>image debian-13-generic-amd64.qcow2<br>")
}
