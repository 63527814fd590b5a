package machine

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/keelson/keelson/internal/sorted"
)

// Keys let the bootstrap predict what an edit will do to a machine, so that it can drain the node first.
// A component derives them from the inputs that it sends to its provider, without registering anything.
type Keys struct {
	// Restart changes when an edit restarts the machine, cuts its network or detaches one of its data disks.
	Restart Key `json:"restart,omitempty"`
	// Replace changes when an edit gives the node another machine, with an empty system disk.
	Replace Key `json:"replace,omitempty"`
	// Network changes when the machine's private network is replaced, which cuts it off from the machines that
	// have not moved yet. Replace changes too.
	Network Key `json:"network,omitempty"`
}

// Edit is what the engine does to a machine.
type Edit struct {
	Restarts, Replaces bool
	// Isolates says that its network is replaced, so that it cannot reach the machines that have not moved yet.
	Isolates bool
}

// Since returns the edit that leads from the last keys to these, counting every difference as a change.
// A move to another provider does not isolate the machine, because the old provider's network is not replaced.
func (k Keys) Since(last Keys) Edit {
	return Edit{
		Restarts: k.Restart.Digest() != last.Restart.Digest(),
		Replaces: k.Replace.Digest() != last.Replace.Digest(),
		Isolates: k.Network.Digest() != last.Network.Digest() && k.Replace["provider"] == last.Replace["provider"],
	}
}

// EditSince predicts what the update does to the machine, given the keys and the private address that it had before.
func (m Machine) EditSince(last Keys, lastAddress string) Edit {
	if m.Compare != nil {
		return m.Compare(last, m.Keys, lastAddress)
	}
	return m.Keys.Since(last)
}

// Key holds inputs by name. It is stored, so its names and formats must never change.
// The digest skips empty values, so a field that a later release adds changes no key until it is used.
type Key map[string]string

// Digest is empty for a key without values.
func (k Key) Digest() string {
	var text strings.Builder
	for _, name := range sorted.Keys(k) {
		if k[name] != "" {
			fmt.Fprintf(&text, "%s=%q\n", name, k[name])
		}
	}
	if text.Len() == 0 {
		return ""
	}
	return fmt.Sprintf("%.6x", sha256.Sum256([]byte(text.String())))
}
