package main

import (
	"context"
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/lab/internal/run"
	"github.com/keelson/keelson/lab/internal/world"
	"github.com/keelson/keelson/stacks/config"
)

// idleHardware builds nothing, and counts the system disks and restarts that it was asked for.
type idleHardware struct {
	hardware
	launches, restarts atomic.Int32
}

func (*idleHardware) Rewire(context.Context, []world.VCN, []world.VCN) error { return nil }
func (*idleHardware) SizeVolume(context.Context, string, int) error          { return nil }
func (*idleHardware) Attach(context.Context, string, string, string) error   { return nil }
func (*idleHardware) StartBalancer(string, ...string) error                  { return nil }
func (*idleHardware) Stop(context.Context, string) error                     { return nil }
func (*idleHardware) Terminate(context.Context, string) error                { return nil }

func (h *idleHardware) Launch(context.Context, string, string, string, string) error {
	h.launches.Add(1)
	return nil
}

func (h *idleHardware) Restart(context.Context, string) error {
	h.restarts.Add(1)
	return nil
}

const testRegion = "ap-seoul-1"

// tenant is a login, and a network in its tenancy.
type tenant struct {
	t        *testing.T
	oracle   *oracle
	api      http.Handler
	hardware *idleHardware
	key      *rsa.PrivateKey

	keyID, id, vcnID, subnetID string
}

func newTenants(t *testing.T) (a, b tenant) {
	idle := &idleHardware{}
	o := &oracle{world: world.Open(t.TempDir()), hardware: func() hardware { return idle }, log: log.New(io.Discard, "", 0)}
	api := o.api()
	open := func(name, cidr string) tenant {
		key, err := rsa.GenerateKey(rand.Reader, 1024)
		require.NoError(t, err)
		public, err := x509.MarshalPKIXPublicKey(key.Public())
		require.NoError(t, err)
		n := tenant{t: t, oracle: o, api: api, hardware: idle, key: key, id: "ocid1.tenancy.oc1.." + name}
		n.keyID = n.id + "/user/" + world.Fingerprint(public)
		saved, err := json.Marshal(world.Tenancy{
			Region: testRegion, Keys: map[string][]byte{"user": public}, Group: config.OCIGroup{Name: "Admins", ID: "ocid1.group.oc1.." + name},
		})
		require.NoError(t, err)
		require.NoError(t, run.WriteFile(o.world.TenancyFile(n.id), string(saved), 0o600))
		n.vcnID = n.must("POST", vcns.path, `"cidrBlocks": [%q]`, cidr).ID
		table := n.must("POST", routeTables.path, `"routeRules": []`).ID
		n.subnetID = n.must("POST", subnets.path, `"cidrBlock": %q, "routeTableId": %q`, cidr, table).ID
		return n
	}
	return open("a", "10.0.0.0/16"), open("b", "10.1.0.0/16")
}

// unsigned builds a request from JSON members, and adds the tenant's compartment, network and availability domain.
func (n tenant) unsigned(method, path, jsonMembers string) *http.Request {
	domain := caller{n.id, world.Tenancy{Region: testRegion}}.domains()[0].Name
	body := fmt.Sprintf(`"compartmentId": %q, "vcnId": %q, "availabilityDomain": %q, %s`, n.id, n.vcnID, domain, jsonMembers)
	body = "{" + strings.TrimSuffix(body, ", ") + "}"
	call := httptest.NewRequestWithContext(n.t.Context(), method, path, strings.NewReader(body))
	call.Host = "iaas." + testRegion + ".oci.invalid"
	digest := sha256.Sum256([]byte(body))
	call.Header.Set("Date", time.Now().UTC().Format(http.TimeFormat))
	call.Header.Set("Content-Type", "application/json")
	call.Header.Set("Content-Length", strconv.Itoa(len(body)))
	call.Header.Set("X-Content-Sha256", base64.StdEncoding.EncodeToString(digest[:]))
	return call
}

var bodyHeaders = []string{"content-length", "content-type", "x-content-sha256"}

func (n tenant) sign(call *http.Request, more ...string) *http.Request {
	text := fmt.Sprintf("date: %s\n(request-target): %s %s\nhost: %s", call.Header.Get("Date"), strings.ToLower(call.Method), call.RequestURI, call.Host)
	for _, name := range more {
		text += "\n" + name + ": " + call.Header.Get(name)
	}
	digest := sha256.Sum256([]byte(text))
	signature, err := rsa.SignPKCS1v15(nil, n.key, crypto.SHA256, digest[:])
	require.NoError(n.t, err)
	call.Header.Set("Authorization", fmt.Sprintf(`Signature version="1",headers="date (request-target) host %s",keyId=%q,algorithm="rsa-sha256",signature=%q`,
		strings.Join(more, " "), n.keyID, base64.StdEncoding.EncodeToString(signature)))
	return call
}

// reply holds the members that the tests read, of any kind.
type reply struct {
	apiError
	ID, LifecycleState, PeeringStatus, PrivateIPID, Status string

	workRequest string
}

func (n tenant) send(call *http.Request) (got reply, _ error) {
	recorder := httptest.NewRecorder()
	n.api.ServeHTTP(recorder, call)
	if recorder.Code != http.StatusNoContent {
		require.NoError(n.t, json.Unmarshal(recorder.Body.Bytes(), &got))
	}
	got.status = recorder.Code
	got.workRequest = recorder.Header().Get("Opc-Work-Request-Id")
	if recorder.Code >= http.StatusBadRequest {
		return got, &got.apiError
	}
	return got, nil
}

// try also waits for the call's work request, whose status it returns.
func (n tenant) try(method, path, format string, args ...any) (reply, error) {
	got, err := n.send(n.sign(n.unsigned(method, path, fmt.Sprintf(format, args...)), bodyHeaders...))
	if got.workRequest != "" {
		got.Status = n.get(coreAPI+"/workRequests", got.workRequest).Status
	}
	return got, err
}

func (n tenant) must(method, path, format string, args ...any) reply {
	n.t.Helper()
	got, err := n.try(method, path, format, args...)
	require.NoError(n.t, err)
	return got
}

func (n tenant) refused(reason, method, path, format string, args ...any) {
	n.t.Helper()
	_, err := n.try(method, path, format, args...)
	require.ErrorContains(n.t, err, reason)
}

func (n tenant) get(collection, id string) reply {
	n.t.Helper()
	return n.must("GET", collection+"/"+id, "")
}

func (n tenant) console(args ...string) {
	n.t.Helper()
	require.NoError(n.t, n.oracle.console(n.t.Context(), args))
}

// onlyInterface returns the one in the tenant's subnet.
func (n tenant) onlyInterface() world.VNIC {
	c, err := n.oracle.load()
	require.NoError(n.t, err)
	require.Len(n.t, c.interfaces(n.subnetID), 1)
	return c.interfaces(n.subnetID)[0]
}
