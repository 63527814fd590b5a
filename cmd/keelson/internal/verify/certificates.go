package verify

import (
	"fmt"
	"strings"
	"time"

	"github.com/keelson/keelson/cmd/keelson/internal/checklist"
	"github.com/keelson/keelson/internal/kubeconfig"
	"github.com/keelson/keelson/internal/sorted"
)

// expiryWarning is shorter than K3s's renewal window, so a restart does renew a certificate that gets a warning.
const expiryWarning = 30 * 24 * time.Hour

const (
	renewNode       = "Restart K3s there, which renews its certificates: servers first, one at a time."
	renewCA         = "A restart does not renew a certificate authority. Follow K3s's documentation of `k3s certificate rotate-ca`."
	renewKubeconfig = "Run `pulumi up`, which fetches a new kubeconfig, and then `keelson kubeconfig`."
)

func (o *observations) checkCertificates() (results checklist.List) {
	admin, _ := kubeconfig.Parse(o.out.Kubeconfig) // An unreadable kubeconfig gives the zero time, which is reported.
	expiry, _ := kubeconfig.Expiry(admin.User.Certificate)
	results = append(results, o.checkExpiry("kubeconfig", "its client certificate", expiry, renewKubeconfig))
	for _, name := range sorted.Keys(o.hosts) {
		certificates, first := o.hosts[name].certificates, ""
		for _, file := range sorted.Keys(certificates) {
			if first == "" || certificates[file].Before(certificates[first]) {
				first = file
			}
		}
		switch result := checklist.Of("certificate", name); {
		case o.hosts[name].err != nil:
			results = append(results, result.Skip(notReached))
		case first == "":
			results = append(results, result.Skip("K3s's data directory has no certificates"))
		case strings.HasSuffix(first, "-ca.crt"):
			results = append(results, o.checkExpiry(name, first, certificates[first], renewCA))
		default:
			results = append(results, o.checkExpiry(name, first, certificates[first], renewNode))
		}
	}
	return results
}

func (o *observations) checkExpiry(subject, what string, expiry time.Time, remedy string) checklist.Result {
	result, day := checklist.Of("certificate", subject), expiry.UTC().Format(time.DateOnly)
	switch left := expiry.Sub(o.now); {
	case expiry.IsZero():
		return result.Skip(what + " cannot be read")
	case left <= 0:
		return result.Fail(fmt.Sprintf("%s expired on %s", what, day), remedy)
	case left < expiryWarning:
		return result.Warn(fmt.Sprintf("%s expires on %s", what, day), remedy)
	}
	return result.OK("valid until " + day)
}
