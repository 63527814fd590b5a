//go:build lab

package test

import (
	"flag"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// Containers mostly wait, so it takes several labs to keep two cores busy.
var laneCount = flag.Int("lanes", 5, "how many tests run side by side")

var lanes = sync.OnceValue(func() chan struct{} { return make(chan struct{}, max(*laneCount, 1)) })

// startOrder has the tests with the most updates first, so that the run does not end with one of them alone.
// A test that is not listed starts before them all.
var startOrder = []string{
	"TestWorkersComeAndGo",
	"TestWorkloads",
	"TestHomelab",
	"TestOracleCloud",
	"TestExistingHosts",
	"TestServersComeAndGo",
	"TestFaults",
	"TestCLIOnTheProductionStack",
	"TestInstallation",
	"TestAcceptance",
	"TestProxmoxVMs",
	"TestAdoption",
	"TestPatching",
	"TestInitFromARunningCluster",
	"TestRecovery",
	"TestNetworkFromAnAddon",
	"TestArgoCD",
	"TestDrift",
	"TestUpdateFromTheLastRelease",
	"TestNetBox",
	"TestProxmoxHardwareWithNetBox",
	"TestProxmoxMixed",
	"TestProxmoxImageAndDiscovery",
	"TestProxmoxContainers",
	"TestWhatExistsInOracleCloud",
	"TestLibvirtPluginOnALocalHypervisor",
	"TestLibvirtPluginOnARemoteHypervisor",
	"TestLibvirtGuestBootsToSSH", // An emulated guest needs a core, which it finds beside the short tests.
	"TestThreeServersFoundOneCluster",
	"TestDemo",
	"TestReleasedStates",
	"TestCLIBehindABastion",
	"TestBastion",
	"TestAcceptanceChecksItsInputs",
	"TestReportKnowsEachHypervisor",
	"TestWorkflowKeepsOneComment",
	"TestWorkflowAppliesOnlyWhatHasPassedTheGate",
	"TestWorkflowKeepsOneIssueForEachStack",
}

// takeLane runs a test in parallel with others, up to the limit of -lanes.
// A test with an emulated control plane must not call it, as that needs both cores to answer in time.
func takeLane(t *testing.T) {
	t.Parallel()
	// Go resumes parallel tests all at once and in no order. Stagger them by startOrder, as the channel serves senders first come, first served.
	name, _, _ := strings.Cut(t.Name(), "/")
	time.Sleep(time.Duration(slices.Index(startOrder, name)+1) * 50 * time.Millisecond)
	lanes() <- struct{}{}
	t.Cleanup(func() { <-lanes() })
}
