package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/keelson/keelson/lab/internal/run"
)

// Weights are in the unit of cgroup v2, where a group has 100 by default. A server with two agents gets about that.
// A server counts for more, as its etcd and API server are never idle.
const (
	defaultWeight = 100
	agentWeight   = 12
	serverWeight  = 6 * agentWeight
	maxWeight     = 10000
	// defaultShares is cgroup v1's defaultWeight.
	defaultShares = 1024
)

// SetWeight sizes the lab's share of a busy processor by its nodes. With equal shares, the labs that run side by side leave
// three servers less than they need when idle, and these then miss their health checks and lose their leases.
func (s Sandbox) SetWeight(servers, agents int) error {
	weight := min(max(servers*serverWeight+agents*agentWeight, defaultWeight), maxWeight)
	values := map[string]int{"cpu.weight": weight, "cpu.shares": weight * defaultShares / defaultWeight}
	for _, cgroup := range s.Cgroups() {
		for name, value := range values {
			file := filepath.Join(cgroup, name)
			// Only the processor's hierarchy has one of the two.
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
