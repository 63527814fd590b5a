package main

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"
)

const (
	// At startup, a certificate is renewed if it expires within this time.
	renewWindow = 90 * 24 * time.Hour
)

var (
	adminFile = serverDir + "/tls/client-admin.json"
)

// leafExpiry honours the variable with which K3s's own tests shorten a certificate's lifetime.
func leafExpiry() time.Time {
	days, err := strconv.Atoi(os.Getenv("CATTLE_NEW_SIGNED_CERT_EXPIRATION_DAYS"))
	if err != nil {
		days = 365
	}
	return time.Now().AddDate(0, 0, days)
}

// adminCertificate is the only certificate that is kept across restarts, as it is the only one that is used outside the cluster.
func (s *server) adminCertificate() (admin keyPair, _ error) {
	if stored, err := os.ReadFile(adminFile); err == nil && json.Unmarshal(stored, &admin) == nil {
		if leaf := admin.tls().Leaf; time.Until(leaf.NotAfter) > renewWindow && leaf.CheckSignatureFrom(s.ClientCA.tls().Leaf) == nil {
			return admin, nil
		}
	}
	admin = s.ClientCA.issueClient("system:admin", "system:masters")
	return admin, writeFile(adminFile, must(json.Marshal(admin)))
}

// rotateCertificates removes the only certificate that is kept, so that the next start reissues all of them.
func rotateCertificates(args []string) error {
	if !slices.Equal(args, []string{"rotate"}) {
		return fmt.Errorf("no such command: certificate %v", args)
	}
	return os.RemoveAll(adminFile)
}
