package main

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"time"
)

// object is JSON on its way to Kubernetes or etcd.
type object = map[string]any

// client calls one of several equal servers, and moves on to the next when one does not answer.
type client struct {
	http           *http.Client
	urls           []string
	user, password string
}

func transport(ca []byte, identity *keyPair) *http.Transport {
	config := &tls.Config{RootCAs: pool(ca), InsecureSkipVerify: ca == nil}
	if identity != nil {
		config.Certificates = []tls.Certificate{identity.tls()}
	}
	return &http.Transport{TLSClientConfig: config, MaxIdleConnsPerHost: 32}
}

func newClient(ca []byte, identity *keyPair, urls ...string) *client {
	return &client{http: &http.Client{Transport: transport(ca, identity), Timeout: 20 * time.Second}, urls: urls}
}

type statusError struct {
	code int
	body string
}

func (e statusError) Error() string { return fmt.Sprintf("%d %s", e.code, e.body) }

func hasStatus(err error, code int) bool {
	var status statusError
	return errors.As(err, &status) && status.code == code
}

// call sends JSON or a []byte, and decodes the answer into a struct or a *[]byte.
func (c *client) call(method, path string, body, answer any) error {
	payload, isRaw := body.([]byte)
	if body != nil && !isRaw {
		payload = must(json.Marshal(body))
	}
	url := c.urls[0]
	request, err := http.NewRequest(method, url+path, bytes.NewReader(payload))
	if err != nil {
		return fatalError{err}
	}
	request.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	if c.password != "" {
		request.SetBasicAuth(c.user, c.password)
	}
	response, err := c.http.Do(request)
	if (err != nil || response.StatusCode == http.StatusServiceUnavailable) && len(c.urls) > 1 {
		c.urls = append(c.urls[1:], url)
	}
	if err != nil {
		return err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	switch raw, wantsRaw := answer.(*[]byte); {
	case err != nil:
		return err
	case response.StatusCode >= 300:
		return statusError{response.StatusCode, string(bytes.TrimSpace(content[:min(len(content), 400)]))}
	case wantsRaw:
		*raw = content
	case answer != nil:
		return json.Unmarshal(content, answer)
	}
	return nil
}

var secureToken = regexp.MustCompile(`^K10([0-9a-f]{64})::(\w+):(.+)$`)

// parseToken returns an empty hash for a short token, which checks nothing.
func parseToken(token, defaultUser string) (hash, user, password string) {
	if match := secureToken.FindStringSubmatch(token); match != nil {
		return match[1], match[2], match[3]
	}
	return "", defaultUser, token
}

// trust fetches a cluster's CA, holds it against the token, and returns a client that logs in with that.
func trust(urls []string, token, defaultUser string) (*client, []byte, error) {
	var ca []byte
	var err error
	unchecked := newClient(nil, nil, urls...)
	for range urls {
		if err = unchecked.call(http.MethodGet, "/cacerts", nil, &ca); err == nil {
			break
		}
	}
	if err != nil {
		return nil, nil, fmt.Errorf("failed to get CA certs: %w", err)
	}
	hash, user, password := parseToken(token, defaultUser)
	if hash != "" && hash != caHash(ca) {
		return nil, nil, fmt.Errorf("token CA hash does not match the Cluster CA certificate hash: %s != %s", hash, caHash(ca))
	}
	checked := newClient(ca, nil, unchecked.urls...)
	checked.user, checked.password = user, password
	return checked, ca, nil
}

type metadata struct {
	Name, Namespace, UID string
	DeletionTimestamp    string
	Finalizers           []string
}
