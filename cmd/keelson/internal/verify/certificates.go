package verify

import (
	"fmt"
	"strings"
	"time"

	"github.com/keelson/keelson/cmd/keelson/internal/checklist"
	"github.com/keelson/keelson/internal/kubeconfig"
	"github.com/keelson/keelson/internal/sorted"
)

// notice lies well within the time in which a restart of K3s renews a certificate.
const notice = 30 * 24 * time.Hour

const (
	renewNode       = "Restart K3s there, which renews its certificates: servers first, one at a time."
	renewCA         = "No restart renews a certificate authority. Follow K3s's manual on `k3s certificate rotate-ca`."
	renewKubeconfig = "Run `pulumi up`, which fetches a new kubeconfig, and then `keelson kubeconfig`."
)

func (s *survey) judgeCertificates() (results checklist.List) {
	admin, _ := kubeconfig.Parse(s.out.Kubeconfig) // One that cannot be read has no end.
	ends, _ := kubeconfig.Expiry(admin.User.Certificate)
	results = append(results, s.judgeExpiry("kubeconfig", "its client certificate", ends, renewKubeconfig))
	for _, name := range sorted.Keys(s.hosts) {
		certificates, first := s.hosts[name].certificates, ""
		for _, file := range sorted.Keys(certificates) {
			if first == "" || certificates[file].Before(certificates[first]) {
				first = file
			}
		}
		switch result := checklist.Of("certificate", name); {
		case s.hosts[name].err != nil:
			results = append(results, result.Skip(notReached))
		case first == "":
			results = append(results, result.Skip("K3s's folder holds none"))
		case strings.HasSuffix(first, "-ca.crt"):
			results = append(results, s.judgeExpiry(name, first, certificates[first], renewCA))
		default:
			results = append(results, s.judgeExpiry(name, first, certificates[first], renewNode))
		}
	}
	return results
}

func (s *survey) judgeExpiry(subject, what string, ends time.Time, remedy string) checklist.Result {
	result, day := checklist.Of("certificate", subject), ends.UTC().Format(time.DateOnly)
	switch left := ends.Sub(s.now); {
	case ends.IsZero():
		return result.Skip(what + " cannot be read")
	case left <= 0:
		return result.Fail(fmt.Sprintf("%s expired on %s", what, day), remedy)
	case left < notice:
		return result.Warn(fmt.Sprintf("%s expires on %s", what, day), remedy)
	}
	return result.OK("valid until " + day)
}
