package main

import (
	"cmp"
	"crypto"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/keelson/keelson/lab/internal/world"
)

// caller is whoever has signed a request.
type caller struct {
	tenancyID string
	tenancy   world.Tenancy
}

const maxClockSkew = 5 * time.Minute

var (
	signatureParameter = regexp.MustCompile(`(\w+)="([^"]*)"`)
	keyID              = regexp.MustCompile(`^([\w.-]+)/([\w.-]+)/([0-9a-f:]+)$`)
)

func notAuthenticated(format string, args ...any) error {
	return &apiError{http.StatusUnauthorized, "NotAuthenticated", fmt.Sprintf(format, args...)}
}

// authenticate checks version 1 of Oracle's request signature. The key's ID alone decides the tenancy.
func (o *oracle) authenticate(call *http.Request, body []byte) (caller, error) {
	signature := map[string]string{}
	for _, match := range signatureParameter.FindAllStringSubmatch(call.Header.Get("Authorization"), -1) {
		signature[match[1]] = match[2]
	}
	id := keyID.FindStringSubmatch(signature["keyId"])
	if id == nil || signature["algorithm"] != "rsa-sha256" {
		return caller{}, notAuthenticated("the request has no RSA signature that names a tenancy, a user and a key")
	}
	tenancyID, user, fingerprint := id[1], id[2], id[3]
	tenancy := o.tenancy(tenancyID)
	if !strings.Contains(call.Host, "."+tenancy.Region+".") || world.Fingerprint(tenancy.Keys[user]) != fingerprint {
		return caller{}, notAuthenticated("the signature names no key of a user of that tenancy in this region")
	}
	key, err := x509.ParsePKIXPublicKey(tenancy.Keys[user])
	if err != nil {
		return caller{}, notAuthenticated("the user has no key")
	}

	text, err := signingString(call, body, strings.Fields(signature["headers"]))
	if err != nil {
		return caller{}, err
	}
	digest := sha256.Sum256([]byte(text))
	signed, err := base64.StdEncoding.DecodeString(signature["signature"])
	if err != nil || rsa.VerifyPKCS1v15(key.(*rsa.PublicKey), crypto.SHA256, digest[:], signed) != nil {
		return caller{}, notAuthenticated("the signature was not made with the key that it names")
	}
	return caller{tenancyID, tenancy}, nil
}

// signingString joins the signed headers, which must cover the request's target, time and body.
func signingString(call *http.Request, body []byte, headers []string) (string, error) {
	dateHeader := "date"
	if call.Header.Get("X-Date") != "" {
		dateHeader = "x-date"
	}
	if sent, err := http.ParseTime(call.Header.Get(dateHeader)); err != nil || time.Since(sent).Abs() > maxClockSkew {
		return "", notAuthenticated("the request's date is more than %s off", maxClockSkew)
	}
	required := []string{"(request-target)", "host", dateHeader}
	if call.Method == http.MethodPost || call.Method == http.MethodPut {
		required = append(required, "x-content-sha256", "content-type", "content-length")
		if digest := sha256.Sum256(body); call.Header.Get("X-Content-Sha256") != base64.StdEncoding.EncodeToString(digest[:]) {
			return "", notAuthenticated("x-content-sha256 is not the body's digest")
		}
	}
	for _, name := range required {
		if !slices.Contains(headers, name) {
			return "", notAuthenticated("the signature does not cover %s", name)
		}
	}

	special := map[string]string{"(request-target)": strings.ToLower(call.Method) + " " + call.RequestURI, "host": call.Host}
	var lines []string
	for _, name := range headers {
		lines = append(lines, name+": "+cmp.Or(special[name], call.Header.Get(name)))
	}
	return strings.Join(lines, "\n"), nil
}

// tenancy returns an empty one for an unknown ID.
func (o *oracle) tenancy(id string) (tenancy world.Tenancy) {
	saved, _ := os.ReadFile(o.world.TenancyFile(id))
	_ = json.Unmarshal(saved, &tenancy)
	return tenancy
}
