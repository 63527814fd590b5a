// Package netboxadmin edits the lab's NetBox as its administrator. It shares no code with the product's client.
package netboxadmin

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"slices"
	"time"
)

// Token is the administrator's API token.
const Token = "nbt_administrate.the0lab0holds0no0real0secret000000000000"

// Admin is an administrator's client for one NetBox.
type Admin struct {
	URL string
	// Transport is optional.
	Transport http.RoundTripper
}

// Object is a VRF, a prefix or an IP address.
type Object struct {
	ID                                 int
	Name, Prefix, Address, Description string
	DNSName                            string `json:"dns_name"`
	VRF                                struct{ Name string }
}

// Fields are the JSON body of a request.
type Fields map[string]any

// Call sends a request to a path below /api/ipam/. Fields and answer may be nil.
func (a Admin) Call(ctx context.Context, method, path string, fields Fields, answer any) error {
	body, err := json.Marshal(fields)
	if err != nil {
		return err
	}
	if fields == nil {
		body = nil
	}
	request, err := http.NewRequestWithContext(ctx, method, a.URL+"/api/ipam/"+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + Token}, "Content-Type": {"application/json"}}
	response, err := (&http.Client{Transport: a.Transport, Timeout: 3 * time.Minute}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return err
	case response.StatusCode >= http.StatusMultipleChoices:
		return fmt.Errorf("%s %s: %s: %.1000s", method, path, response.Status, text)
	case answer == nil:
		return nil
	}
	return json.Unmarshal(text, answer)
}

// List returns all objects of a kind, such as "prefixes".
func (a Admin) List(ctx context.Context, kind string) ([]Object, error) {
	var page struct{ Results []Object }
	err := a.Call(ctx, http.MethodGet, kind+"/?limit=0", nil, &page)
	return page.Results, err
}

// Add makes an object.
func (a Admin) Add(ctx context.Context, kind string, fields Fields) (object Object, err error) {
	err = a.Call(ctx, http.MethodPost, kind+"/", fields, &object)
	return object, err
}

func (a Admin) ensure(ctx context.Context, kind string, fields Fields, matches func(Object) bool) (Object, error) {
	objects, err := a.List(ctx, kind)
	if err != nil {
		return Object{}, err
	}
	if i := slices.IndexFunc(objects, matches); i >= 0 {
		return objects[i], nil
	}
	return a.Add(ctx, kind, fields)
}

// EnsurePrefix adds a prefix, and its VRF if it has one, unless NetBox has them.
func (a Admin) EnsurePrefix(ctx context.Context, prefix netip.Prefix, vrf string) error {
	fields := Fields{"prefix": prefix}
	if vrf != "" {
		table, err := a.ensure(ctx, "vrfs", Fields{"name": vrf}, func(o Object) bool { return o.Name == vrf })
		if err != nil {
			return err
		}
		fields["vrf"] = table.ID
	}
	_, err := a.ensure(ctx, "prefixes", fields, func(o Object) bool { return o.Prefix == prefix.String() && o.VRF.Name == vrf })
	return err
}
