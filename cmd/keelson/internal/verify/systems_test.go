package verify

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/cmd/keelson/internal/checklist"
	"github.com/keelson/keelson/internal/loginfault"
)

func TestHostsAreHeldAgainstEachOther(t *testing.T) {
	const running = "service active\noverlay 10.42.0.0\n"
	o := healthy()
	o.hosts["a"] = parseHost(running + "machine-id same -\nnoexec /srv/k3s\noverlay-source 10.0.0.1\n")
	o.hosts["b"] = parseHost(running + fmt.Sprint("machine-id other -\noverlay-source 198.51.100.21\nclock ", time.Now().Unix()))
	o.hosts["c"] = parseHost(running + fmt.Sprint("machine-id same -\nclock ", time.Now().Add(-time.Hour).Unix()))
	var found []string
	for _, r := range o.checkSystems() {
		found = append(found, fmt.Sprintf("%s %s: %.28s", r.Status, r.Subject, r.Detail))
	}
	assert.Equal(t, []string{
		"fault a: /srv/k3s is mounted noexec, ", "warning b: flannel sends from 198.51.10",
		"warning c: its clock differs from yours", "warning machine-id: a, c have the same /etc/mach",
	}, found)
}

func TestAPathThatCouldNotBeTriedIsAFault(t *testing.T) {
	o := healthy()
	o.probePaths(func(string, string) (string, error) { return "", errors.New("timed out") })
	results := o.checkPaths()
	require.Equal(t, len(results), results.Count(checklist.Fault))
	assert.Equal(t, "the paths from a could not be tried: timed out", results[0].Detail)
}

func TestAHostThatTurnsALaterLoginAwayIsTriedOnceMore(t *testing.T) {
	for kind, wanted := range map[loginfault.Kind]int{loginfault.TurnedAway: 2, loginfault.Denied: 1} {
		tries := 0
		_, err := retryRateLimited(t.Context(), func(string, string) (string, error) {
			tries++
			return "", loginfault.Fault{Kind: kind}
		}, 0)("a", "")
		require.Equal(t, loginfault.Fault{Kind: kind}, err)
		assert.Equal(t, wanted, tries)
	}
}

func TestADeniedLoginGetsItsOwnRemedy(t *testing.T) {
	o := healthy()
	o.cutOff("c", loginfault.Attempt{User: "ops"}.Explain("sudo: sorry, you must have a tty to run sudo"))
	results := o.checkLogins()
	result := results[slices.IndexFunc(results, func(r checklist.Result) bool { return r.Subject == "c" })]
	assert.Equal(t, "sudo insists on a terminal (requiretty)", result.Detail)
	assert.Contains(t, result.Remedy, "!requiretty")
}
