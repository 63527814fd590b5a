package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/keelson/keelson/lab/internal/run"
)

// Weights are in the unit of cgroup v2, whose default is 100. A server with two agents gets about that.
// A server weighs more than an agent, as etcd and the API server are never idle.
const (
	defaultWeight = 100
	agentWeight   = 12
	serverWeight  = 6 * agentWeight
	maxWeight     = 10000
	// defaultShares is the equivalent of defaultWeight on cgroup v1.
	defaultShares = 1024
)

// SetWeight scales the lab's CPU share with its number of nodes. With equal shares for parallel labs, three servers would
// get less CPU than they need when idle, and would fail their health checks and lose their leases.
func (s Sandbox) SetWeight(servers, agents int) error {
	weight := min(max(servers*serverWeight+agents*agentWeight, defaultWeight), maxWeight)
	values := map[string]int{"cpu.weight": weight, "cpu.shares": weight * defaultShares / defaultWeight}
	for _, cgroup := range s.Cgroups() {
		for name, value := range values {
			file := filepath.Join(cgroup, name)
			// Only the cpu hierarchy has either file.
			if !run.Exists(file) {
				continue
			}
			if err := os.WriteFile(file, []byte(strconv.Itoa(value)), 0o600); err != nil {
				return fmt.Errorf("setting the lab's share of the processor: %w", err)
			}
		}
	}
	return nil
}
