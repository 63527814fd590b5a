package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// kind is a type of object. S is its representation in the API.
type kind[S any] struct {
	// path is the URL path of the collection.
	path string
	// ready is the lifecycle state of a new object. ended is the state in which a deleted object stays readable.
	ready, ended string
	// defaults holds, as a JSON object, the members that a create may leave out.
	defaults string
	// updatable names the members that an update can change, beside displayName.
	updatable []string

	// These are optional.

	// uses returns the IDs that an object refers to. Each must belong to the caller, and cannot be deleted while it is in use.
	uses func(S) []string
	// save checks and completes an object. For a new one, was is nil.
	save   func(r *request, was, in *S) error
	remove func(r *request, state S) error
	// view adds the fields that are computed from other objects.
	view func(c *cloud, id string, state *S)
}

// resource holds the members that most kinds share.
type resource struct {
	ID             string    `json:"id"`
	CompartmentID  string    `json:"compartmentId"`
	DisplayName    string    `json:"displayName,omitempty"`
	LifecycleState string    `json:"lifecycleState"`
	TimeCreated    time.Time `json:"timeCreated"`
	SystemTags     noEntries `json:"systemTags"`
}

// noEntries is a map that is always empty. If a reply omitted it, the provider would plan an update every time.
type noEntries struct{}

// The lifecycle states that most kinds share.
const (
	available  = "AVAILABLE"
	terminated = "TERMINATED"
)

func (k kind[S]) routes() routes {
	one := k.path + "/{id}"
	return routes{
		"POST " + k.path: k.create, "GET " + one: k.read, "PUT " + one: k.update, "DELETE " + one: k.delete,
		"POST " + one + "/actions/changeCompartment": k.updateOf("compartmentId"),
	}
}

// members is a JSON object.
type members map[string]any

// overlay adds the members of a JSON object that are not null.
func (m members) overlay(text []byte) error {
	var given members
	if err := json.Unmarshal(text, &given); err != nil {
		return invalid("%v", err)
	}
	maps.DeleteFunc(given, func(_ string, value any) bool { return value == nil })
	maps.Copy(m, given)
	return nil
}

// create gives the object an OCID, unless the request has an ID for it.
func (k kind[S]) create(r *request) (any, error) {
	if r.Objects[r.id] != nil {
		return nil, conflict("%s exists already", r.id)
	}
	r.Serial++
	if r.id == "" {
		r.id = ocid[S](r.Serial)
	}
	r.Objects[r.id] = &object{Kind: kindOf[S](), Tenancy: r.tenancyID, Serial: r.Serial}

	state := members{}
	if k.defaults != "" {
		_ = state.overlay([]byte(k.defaults)) // They are constant.
	}
	if err := state.overlay(r.body); err != nil {
		return nil, err
	}
	state["id"] = r.id
	state["lifecycleState"] = k.ready
	state["timeCreated"] = time.Now().UTC().Truncate(time.Millisecond)
	return k.store(r, nil, state)
}

func ocid[S any](serial int) string {
	return fmt.Sprintf("ocid1.%s.oc1..lab%d", strings.ToLower(kindOf[S]()), serial)
}

func (k kind[S]) read(r *request) (any, error) {
	if ended := r.Ended[r.id]; ended != nil && ended.Tenancy == r.tenancyID {
		return ended.State, nil
	}
	state, err := find[S](r, r.id)
	if err == nil && k.view != nil {
		k.view(r.cloud, r.id, &state)
	}
	return state, err
}

func (k kind[S]) update(r *request) (any, error) {
	return k.updateOf(append([]string{"displayName"}, k.updatable...)...)(r)
}

// updateOf changes those of the named members that the request has.
func (k kind[S]) updateOf(names ...string) handler {
	return func(r *request) (any, error) {
		was, err := find[S](r, r.id)
		if err != nil {
			return nil, err
		}
		given := members{}
		if err := given.overlay(r.body); err != nil {
			return nil, err
		}
		maps.DeleteFunc(given, func(name string, _ any) bool { return !slices.Contains(names, name) })
		state := r.Objects[r.id].members()
		maps.Copy(state, given)
		return k.store(r, &was, state)
	}
}

func (k kind[S]) store(r *request, was *S, state members) (any, error) {
	var in S
	text, _ := json.Marshal(state) // It came from JSON.
	if err := json.Unmarshal(text, &in); err != nil {
		return nil, invalid("%v", err)
	}
	if k.uses != nil {
		r.Objects[r.id].Uses = k.uses(in)
	}
	for _, id := range r.Objects[r.id].Uses {
		if !r.owns(id) {
			return nil, notFound(id)
		}
	}
	if k.save != nil {
		if err := k.save(r, was, &in); err != nil {
			return nil, err
		}
	}
	r.put(r.id, in)
	return k.read(r)
}

// delete also deletes the object's parts, whose IDs start with its own.
func (k kind[S]) delete(r *request) (any, error) {
	state, err := find[S](r, r.id)
	if err != nil {
		return nil, err
	}
	for id, other := range r.Objects {
		if slices.Contains(other.Uses, r.id) {
			return nil, conflict("%s is in use by %s", r.id, id)
		}
	}
	if k.remove != nil {
		if err := k.remove(r, state); err != nil {
			return nil, err
		}
	}
	r.end(r.id, k.ended)
	return nil, nil
}

// find returns an object of the caller's tenancy.
func find[S any](r *request, id string) (state S, _ error) {
	if !has[S](r.cloud, id) || !r.owns(id) {
		return state, notFound(id)
	}
	return get[S](r.cloud, id), nil
}

func (r *request) owns(id string) bool {
	if found := r.Objects[id]; found != nil {
		return found.Tenancy == r.tenancyID
	}
	return id == r.tenancyID || slices.Contains(r.tenancy.Compartments, id)
}
