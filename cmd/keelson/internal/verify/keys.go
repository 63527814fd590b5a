package verify

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	hostsetup "github.com/keelson/keelson/bootstrap/host"
	"github.com/keelson/keelson/cmd/keelson/internal/checklist"
)

// authorizedKey is a line of authorized_keys.
type authorizedKey struct{ line, fingerprint, comment string }

// parseKeys skips comments and invalid lines.
func parseKeys(lines []string) (keys []authorizedKey) {
	for _, line := range lines {
		if key, comment, _, _, err := ssh.ParseAuthorizedKey([]byte(line)); err == nil {
			keys = append(keys, authorizedKey{line: line, fingerprint: ssh.FingerprintSHA256(key), comment: comment})
		}
	}
	return keys
}

func (k authorizedKey) String() string {
	if k.comment == "" {
		return k.fingerprint
	}
	return fmt.Sprintf("%s (%.60s)", k.fingerprint, k.comment)
}

func (o *observations) checkKeys() checklist.List {
	return o.compareHosts("keys", "as in the stack file", func(result checklist.Result, name string) (found checklist.List) {
		text, user := o.hosts[name].authorizedKeys, o.out.Nodes[name].SSHUser
		if text == nil {
			return checklist.List{result.Skip("the authorized_keys of " + user + " cannot be read")}
		}
		wanted, present := parseKeys(o.desired[name].AuthorizedKeys), parseKeys(strings.Split(*text, "\n"))
		for _, key := range wanted {
			if !slices.Contains(present, key) {
				found = append(found, result.Fail(fmt.Sprintf("%s lacks the key %s, or its line was changed", user, key), o.reapplyRemedy(name)))
			}
		}
		for _, key := range present {
			switch {
			case slices.ContainsFunc(wanted, func(w authorizedKey) bool { return w.fingerprint == key.fingerprint }):
			case strings.HasSuffix(key.line, hostsetup.KeyMark):
				found = append(found, result.Fail(fmt.Sprintf("%s has the key %s, which has Keelson's mark and is not in the stack file", user, key), o.reapplyRemedy(name)))
			case len(wanted) == 0 && len(present) == 1:
				// The stack file names no key, so this is the one in the operator's agent.
			default:
				found = append(found, result.Warn(fmt.Sprintf("%s has the key %s, which is not in the stack file", user, key),
					"Delete its line from that user's ~/.ssh/authorized_keys, or list it in ssh.publicKeys. Keelson removes only the keys that it has added."))
			}
		}
		return found
	})
}
