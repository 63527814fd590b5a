// Package portrange compares and prints ranges of TCP and UDP ports.
package portrange

import (
	"fmt"
	"strconv"
)

// Range is the ports from First to Last, of one protocol or both.
type Range struct {
	First, Last int
	TCP, UDP    bool
}

// Len counts the port numbers.
func (r Range) Len() int { return r.Last - r.First + 1 }

// Holds reports whether the port is in the range, whatever the protocol.
func (r Range) Holds(port int) bool { return r.First <= port && port <= r.Last }

// StartingAt returns a range of the same length and protocols.
func (r Range) StartingAt(port int) Range {
	r.First, r.Last = port, port+r.Len()-1
	return r
}

// Common returns the ports that are in both ranges, and whether there are any.
func (r Range) Common(other Range) (Range, bool) {
	common := Range{First: max(r.First, other.First), Last: min(r.Last, other.Last), TCP: r.TCP && other.TCP, UDP: r.UDP && other.UDP}
	return common, common.Len() > 0 && (common.TCP || common.UDP)
}

// Numbers prints 443 or 5000-5010.
func (r Range) Numbers() string {
	if r.First == r.Last {
		return strconv.Itoa(r.First)
	}
	return fmt.Sprintf("%d-%d", r.First, r.Last)
}

// String prints 443/tcp, 5000-5010/udp or 53/tcp+udp.
func (r Range) String() string {
	switch {
	case r.TCP && r.UDP:
		return r.Numbers() + "/tcp+udp"
	case r.UDP:
		return r.Numbers() + "/udp"
	}
	return r.Numbers() + "/tcp"
}
