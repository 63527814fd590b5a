package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"sync"
	"time"
)

// object is a JSON body for Kubernetes or etcd.
type object = map[string]any

// client calls one of several equivalent servers, and fails over to the next if one does not answer.
type client struct {
	http           *http.Client
	servers        *serverList
	user, password string
}

// serverList holds the URLs of equivalent servers, with the current one first. Several clients may share it.
type serverList struct {
	lock sync.Mutex
	urls []string
}

func (l *serverList) all() []string {
	l.lock.Lock()
	defer l.lock.Unlock()
	return slices.Clone(l.urls)
}

// skip moves a server that has failed to the end, unless another caller has done so.
func (l *serverList) skip(url string) {
	l.lock.Lock()
	defer l.lock.Unlock()
	if l.urls[0] == url {
		l.urls = append(l.urls[1:], url)
	}
}

// replace sets a new list, and keeps the current server first if it is still listed.
func (l *serverList) replace(urls []string) {
	l.lock.Lock()
	defer l.lock.Unlock()
	first := max(0, slices.Index(urls, l.urls[0]))
	l.urls = slices.Concat(urls[first:], urls[:first])
}

func transport(ca []byte, identity *keyPair) *http.Transport {
	config := &tls.Config{RootCAs: pool(ca), InsecureSkipVerify: ca == nil}
	if identity != nil {
		config.Certificates = []tls.Certificate{identity.tls()}
	}
	return &http.Transport{TLSClientConfig: config, MaxIdleConnsPerHost: 32}
}

func newClient(ca []byte, identity *keyPair, urls ...string) *client {
	return &client{http: &http.Client{Transport: transport(ca, identity), Timeout: 20 * time.Second}, servers: &serverList{urls: urls}}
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
	url := c.servers.all()[0]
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
	if err != nil || response.StatusCode >= http.StatusInternalServerError {
		c.servers.skip(url)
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

// watch signals whenever a list of Kubernetes objects may have changed, so that the caller can list them again.
// The path must end in a query string.
func (c *client) watch(ctx context.Context, path string) <-chan struct{} {
	changed := make(chan struct{}, 1)
	go func() {
		for {
			c.stream(ctx, path, changed)
			if !pause(ctx, time.Second) {
				return
			}
		}
	}()
	return changed
}

// stream ends after a minute, as a server that has been cut off never closes the connection.
func (c *client) stream(ctx context.Context, path string, changed chan<- struct{}) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	request := must(http.NewRequestWithContext(ctx, http.MethodGet, c.servers.all()[0]+path+"&watch=true", nil))
	response, err := c.http.Transport.RoundTrip(request)
	if err == nil {
		defer response.Body.Close()
	}
	for buffer := make([]byte, 32<<10); ; _, err = response.Body.Read(buffer) {
		select {
		case changed <- struct{}{}:
		default:
		}
		if err != nil {
			return
		}
	}
}

var secureToken = regexp.MustCompile(`^K10([0-9a-f]{64})::\w+:(.+)$`)

// parseToken returns an empty hash for a short token, with which the CA is not verified.
func parseToken(token string) (hash, password string) {
	if match := secureToken.FindStringSubmatch(token); match != nil {
		return match[1], match[2]
	}
	return "", token
}

// newTokenClient fetches a cluster's CA, verifies it against the token's hash, and returns a client that logs in with the token's password.
// The client logs in as the given user, whichever user the token names.
func newTokenClient(urls []string, token, user string) (*client, []byte, error) {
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
	hash, password := parseToken(token)
	if hash != "" && hash != caHash(ca) {
		return nil, nil, fmt.Errorf("token CA hash does not match the Cluster CA certificate hash: %s != %s", hash, caHash(ca))
	}
	checked := newClient(ca, nil, unchecked.servers.all()...)
	checked.user, checked.password = user, password
	return checked, ca, nil
}

type metadata struct {
	Name, Namespace, UID string
	DeletionTimestamp    string
	ResourceVersion      string
	Labels, Annotations  map[string]string
	Finalizers           []string
}

type condition struct{ Type, Status string }

type node struct {
	Metadata metadata
	Status   struct{ Conditions []condition }
}
