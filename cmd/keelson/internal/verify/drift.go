package verify

import (
	"cmp"
	_ "embed"
	"encoding/base64"
	"strconv"
	"strings"
	"time"

	hostsetup "github.com/keelson/keelson/bootstrap/host"
	"github.com/keelson/keelson/bootstrap/k3s"
	"github.com/keelson/keelson/cmd/keelson/internal/checklist"
	"github.com/keelson/keelson/internal/installation"
	"github.com/keelson/keelson/internal/sorted"
)

// This file reads the parts of a host that are compared with the stack file.

//go:embed drift.sh
var driftScript string

// hostConfig is a host's actual configuration. A field that the host did not report is zero.
type hostConfig struct {
	k3s    *installation.Installation
	k3sErr error
	// enabled is what systemctl says of K3s's unit.
	enabled string
	// applied is when Keelson last wrote K3s's settings.
	applied time.Time
	// privateInterface is the network interface with the node's private address.
	privateInterface string

	// files is keyed by the index in the node's host.files.
	files   map[int]hostFile
	sysctls map[string]sysctl
	// bootSysctls holds Keelson's lines for the next boot, without spaces.
	bootSysctls    []string
	authorizedKeys *string
	// reboot is none or pending.
	reboot, rebootReason string
	// members holds the state of etcd's members by address, as this server sees them.
	members map[string]memberState
}

// driftCalls returns the script that reports a node's hostConfig.
func (o *observations) driftCalls(name string) string {
	node, wanted := o.out.Nodes[name], o.desired[name]
	script := installation.Source + hostsetup.RebootCheckSource() + driftScript + call("read_installation") +
		call("unit_facts", o.unit(name), node.PrivateIP) + call("authorized_keys", node.SSHUser) + call("pending_reboot")
	for i, file := range wanted.Host.Files {
		script += call("host_file", strconv.Itoa(i), file.Path, cmp.Or(file.Owner, "root"))
	}
	for _, sysctl := range sorted.Keys(wanted.Host.AllSysctls()) {
		script += call("host_sysctl", sysctl, hostsetup.SysctlPath(sysctl))
	}
	script += call(append([]string{"boot_sysctls"}, hostsetup.SysctlFiles()...)...)
	if !o.isServer(name) {
		return script
	}
	script += k3s.MembersSource() + call("etcd_members") + call("time_zone")
	if o.snapshotPolicy(name).usesBucket {
		script += call("bucket_snapshots")
	}
	return script
}

func parseHostConfig(printed string) hostConfig {
	c := hostConfig{files: map[int]hostFile{}, sysctls: map[string]sysctl{}, members: map[string]memberState{}}
	c.k3s, c.k3sErr = installation.Parse(printed)
	for line := range strings.Lines(printed) {
		words := append(strings.Fields(line), "", "", "", "", "", "", "", "")
		rest := func(from int) string { return strings.TrimSpace(strings.Join(words[from:], " ")) }
		switch words[0] {
		case "enabled":
			c.enabled = words[1]
		case "applied":
			c.applied = parseEpoch(words[1])
		case "interface":
			c.privateInterface = words[1]
		case "file":
			if i, err := strconv.Atoi(words[1]); err == nil {
				c.files[i] = hostFile{kind: words[2], hash: words[3], mode: words[4], modified: parseEpoch(words[5]), owner: words[6], wantedOwner: words[7]}
			}
		case "sysctl":
			c.sysctls[words[1]] = sysctl{kind: words[2], value: rest(3)}
		case "boot-sysctl":
			c.bootSysctls = append(c.bootSysctls, words[1])
		case "authorized-keys":
			if text, err := base64.StdEncoding.DecodeString(words[2]); err == nil {
				c.authorizedKeys = new(string(text))
			}
		case "reboot":
			c.reboot, c.rebootReason = words[1], rest(2)
		case "member":
			c.members[words[1]] = memberState(words[2])
		}
	}
	return c
}

// parseEpoch returns the zero time if the text is not a number.
func parseEpoch(text string) time.Time {
	seconds, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return time.Time{}
	}
	return time.Unix(seconds, 0)
}

const (
	notReached  = "the node was not reached"
	notReported = "the node did not report it"
)

// comparison checks one node. It returns nothing if the node matches the stack file.
type comparison func(result checklist.Result, name string) checklist.List

// compareHosts gives each node at least one result, so that a node that could not be compared shows as skipped.
func (o *observations) compareHosts(check, okDetail string, compare comparison) (results checklist.List) {
	for _, name := range sorted.Keys(o.hosts) {
		result := checklist.Of(check, name)
		found := checklist.List{result.Skip(notReached)}
		if _, isWanted := o.desired[name]; !isWanted {
			found = checklist.List{result.Skip("it is no longer in the stack file")}
		} else if o.hosts[name].err == nil {
			found = compare(result, name)
		}
		if len(found) == 0 {
			found = checklist.List{result.OK(okDetail)}
		}
		results = append(results, found...)
	}
	return results
}

func (o *observations) checkReboots() checklist.List {
	return o.compareHosts("reboot", "none is pending", func(result checklist.Result, name string) checklist.List {
		switch h := o.hosts[name]; h.reboot {
		case "none":
			return nil
		case "pending":
			return checklist.List{result.Warn("is pending: "+h.rebootReason,
				o.withOfflineHint(name, "Change host.reboot, for the stack or the node, and run `pulumi up`, which drains each node and reboots it."))}
		}
		return checklist.List{result.Skip(notReported)}
	})
}
