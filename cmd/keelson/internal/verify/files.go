package verify

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	hostsetup "github.com/keelson/keelson/bootstrap/host"
	"github.com/keelson/keelson/cmd/keelson/internal/checklist"
	"github.com/keelson/keelson/internal/sorted"
)

// This file compares the files and sysctls of a node's host section.

// hostFile describes a path on a host. The fields other than kind are set only for a regular file.
type hostFile struct {
	// kind is regular, missing, link or other.
	kind, hash, mode string
	modified         time.Time
	// owner and wantedOwner are each UID:GID on that host.
	owner, wantedOwner string
}

func (o *observations) checkFiles() checklist.List {
	return o.compareHosts("files", "as in the stack file", func(result checklist.Result, name string) (found checklist.List) {
		for i, wanted := range o.desired[name].Host.Files {
			switch file := o.hosts[name].files[i]; file.kind {
			case "regular":
				if differences := file.differences(wanted); differences != nil {
					found = append(found, result.Fail(wanted.Path+" has "+strings.Join(differences, "; "), o.reapplyRemedy(name)))
				}
			case "missing":
				found = append(found, result.Fail(wanted.Path+" is missing", o.reapplyRemedy(name)))
			case "link", "other":
				found = append(found, result.Fail(wanted.Path+" is not a regular file", "Move it away. "+o.reapplyRemedy(name)))
			default:
				found = append(found, result.Skip(wanted.Path+" cannot be read"))
			}
		}
		return found
	})
}

func (f hostFile) differences(wanted hostsetup.File) (differences []string) {
	if f.hash != fmt.Sprintf("%x", sha256.Sum256(wanted.Content)) {
		differences = append(differences, "different content")
	}
	if mode := cmp.Or(wanted.Mode, "0644"); strings.TrimLeft(mode, "0") != strings.TrimLeft(f.mode, "0") {
		differences = append(differences, fmt.Sprintf("the mode %04s, not %s", f.mode, mode))
	}
	if f.owner != f.wantedOwner {
		differences = append(differences, fmt.Sprintf("the owner %s, not %s", f.owner, cmp.Or(wanted.Owner, "root")))
	}
	return differences
}

// sysctl is the kernel's live setting.
type sysctl struct {
	// kind is value, missing or write-only.
	kind, value string
}

// secretSysctl matches the sysctls whose value is a secret, such as net.ipv4.tcp_fastopen_key.
var secretSysctl = regexp.MustCompile(`(key|secret)$`)

func (o *observations) checkSysctls() checklist.List {
	return o.compareHosts("sysctls", "as in the stack file", func(result checklist.Result, name string) (found checklist.List) {
		h, all := o.hosts[name], o.desired[name].Host.AllSysctls()
		remedy := o.reapplyRemedy(name) + " If it comes back, something on the host sets it."
		for _, setting := range sorted.Keys(all) {
			live, wanted := h.sysctls[setting], all[setting]
			differs := live.kind == "value" && !isSameSysctl(wanted, live.value)
			switch {
			case live.kind == "":
				found = append(found, result.Skip(setting+" cannot be read"))
			case live.kind == "missing":
				found = append(found, result.Fail("the kernel has no "+setting+"; its module or interface may be gone", o.reapplyRemedy(name)))
			case differs && secretSysctl.MatchString(setting):
				found = append(found, result.Fail(setting+" has another value", remedy))
			case differs:
				found = append(found, result.Fail(fmt.Sprintf("%s is %s, not %s", setting, live.value, wanted), remedy))
			case !slices.Contains(h.bootSysctls, strings.Join(strings.Fields(setting+"="+wanted), "")):
				found = append(found, result.Fail(setting+" would not be set at the next boot", o.reapplyRemedy(name)))
			}
		}
		return found
	})
}

// isSameSysctl ignores differences in how the kernel formats a value. If the wanted value has fewer fields than
// the kernel's, it sets only the leading ones, so only those are compared.
func isSameSysctl(wanted, live string) bool {
	wantedWords, liveWords := strings.Fields(wanted), strings.Fields(live)
	return len(wantedWords) <= len(liveWords) && slices.EqualFunc(wantedWords, liveWords[:len(wantedWords)], func(a, b string) bool {
		return a == b || numbersIn(a) != nil && slices.Equal(numbersIn(a), numbersIn(b))
	})
}

// numbersIn reads a number in any base, or a set of ports such as 8080,30000-32767, which the kernel sorts and merges.
func numbersIn(word string) (numbers []uint64) {
	const maxPorts = 1 << 16
	for part := range strings.SplitSeq(word, ",") {
		from, to, _ := strings.Cut(part, "-")
		first, firstErr := strconv.ParseUint(from, 0, 64)
		last, lastErr := strconv.ParseUint(cmp.Or(to, from), 0, 64)
		if firstErr != nil || lastErr != nil || last-first > maxPorts {
			return nil
		}
		for i := range last - first + 1 {
			numbers = append(numbers, first+i)
		}
	}
	slices.Sort(numbers)
	return slices.Compact(numbers)
}
