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

// hostFile is what a host has at a path. Only a regular file has more than a kind.
type hostFile struct {
	// kind is regular, missing, link or other.
	kind, hash, mode string
	modified         time.Time
	// owner and wantedOwner are each UID:GID on that host.
	owner, wantedOwner string
}

func (s *survey) judgeFiles() checklist.List {
	return s.compareHosts("files", "as in the stack file", func(result checklist.Result, name string) (found checklist.List) {
		for i, wanted := range s.contents[name].Host.Files {
			switch file := s.hosts[name].files[i]; file.kind {
			case "regular":
				if differences := file.differences(wanted); differences != nil {
					found = append(found, result.Fail(wanted.Path+" has "+strings.Join(differences, "; "), s.reapply(name)))
				}
			case "missing":
				found = append(found, result.Fail(wanted.Path+" is missing", s.reapply(name)))
			case "link", "other":
				found = append(found, result.Fail(wanted.Path+" is no regular file", "Move it away. "+s.reapply(name)))
			default:
				found = append(found, result.Skip(wanted.Path+" cannot be read"))
			}
		}
		return found
	})
}

func (f hostFile) differences(wanted hostsetup.File) (differences []string) {
	if f.hash != fmt.Sprintf("%x", sha256.Sum256(wanted.Content)) {
		differences = append(differences, "other content")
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

// secretSysctl matches the few that hold a key, such as net.ipv4.tcp_fastopen_key.
var secretSysctl = regexp.MustCompile(`(key|secret)$`)

func (s *survey) judgeSysctls() checklist.List {
	return s.compareHosts("sysctls", "as in the stack file", func(result checklist.Result, name string) (found checklist.List) {
		h, all := s.hosts[name], s.contents[name].Host.AllSysctls()
		remedy := s.reapply(name) + " If it comes back, something on the host sets it."
		for _, setting := range sorted.Keys(all) {
			live, wanted := h.sysctls[setting], all[setting]
			differs := live.kind == "value" && !isSameSysctl(wanted, live.value)
			switch {
			case live.kind == "":
				found = append(found, result.Skip(setting+" cannot be read"))
			case live.kind == "missing":
				found = append(found, result.Fail("the kernel has no "+setting+", as when its module or interface is gone", s.reapply(name)))
			case differs && secretSysctl.MatchString(setting):
				found = append(found, result.Fail(setting+" has another value", remedy))
			case differs:
				found = append(found, result.Fail(fmt.Sprintf("%s is %s, not %s", setting, live.value, wanted), remedy))
			case !slices.Contains(h.bootSysctls, strings.Join(strings.Fields(setting+"="+wanted), "")):
				found = append(found, result.Fail(setting+" would not be set at the next boot", s.reapply(name)))
			}
		}
		return found
	})
}

// isSameSysctl allows for the kernel's own spelling. A value with fewer words than the kernel has sets only the first.
func isSameSysctl(wanted, live string) bool {
	wantedWords, liveWords := strings.Fields(wanted), strings.Fields(live)
	return len(wantedWords) <= len(liveWords) && slices.EqualFunc(wantedWords, liveWords[:len(wantedWords)], func(a, b string) bool {
		return a == b || numbersIn(a) != nil && slices.Equal(numbersIn(a), numbersIn(b))
	})
}

// numbersIn reads a number in any base, or a set of ports such as 8080,30000-32767, which the kernel sorts and merges.
func numbersIn(word string) (numbers []uint64) {
	const mostPorts = 1 << 16
	for part := range strings.SplitSeq(word, ",") {
		from, to, _ := strings.Cut(part, "-")
		first, firstErr := strconv.ParseUint(from, 0, 64)
		last, lastErr := strconv.ParseUint(cmp.Or(to, from), 0, 64)
		if firstErr != nil || lastErr != nil || last-first > mostPorts {
			return nil
		}
		for i := range last - first + 1 {
			numbers = append(numbers, first+i)
		}
	}
	slices.Sort(numbers)
	return slices.Compact(numbers)
}
