package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/keelson/keelson/internal/pluginkit"
)

// request is one signed call to Oracle.
type request struct {
	*cloud
	caller
	oracle *oracle
	ctx    context.Context
	// id names the object that the call is about.
	id string
	// later is the slow part of the work, if any. It runs once the cloud is open to other calls again.
	later func() error
}

// kind is a resource type with inputs I and state S.
type kind[I, S any] struct {
	// These are as in pluginkit.Resource, after the real provider's schema.
	replaces, computed, stable []string
	// uses returns the IDs in the inputs. Each must be the caller's own, and cannot be deleted while it is used.
	uses func(I) []string
	// partOf is set for the parts of a balancer. It returns the balancer, and the part's path below it.
	partOf func(I) (balancer, path string)
	// save creates an object, or updates it from the state that Pulumi knows. Where S is I, it is optional.
	save func(r *request, known *S, in I) (S, error)
	// remove is optional.
	remove func(r *request, state S) error
}

func (k kind[I, S]) of(c client) pluginkit.Type {
	return pluginkit.Resource[I, S]{
		Replaces: k.replaces,
		Computed: k.computed,
		Stable:   k.stable,
		Create:   func(ctx context.Context, in I) (string, S, error) { return k.write(ctx, c, "", nil, in) },
		Update: func(ctx context.Context, id string, known S, in I) (S, error) {
			_, state, err := k.write(ctx, c, id, &known, in)
			return state, err
		},
		Read: func(ctx context.Context, id string, _ S) (S, error) {
			return lookUp(c, func(r *request, id string) (state S, _ error) {
				if !r.owns(id) {
					return state, pluginkit.ErrGone
				}
				return get[S](r.cloud, id), nil
			})(ctx, id)
		},
		Delete: func(ctx context.Context, id string, _ S) error { return c.call(ctx, id, k.delete) },
	}
}

func (k kind[I, S]) write(ctx context.Context, c client, id string, known *S, in I) (_ string, state S, err error) {
	if k.partOf != nil {
		balancer, path := k.partOf(in)
		if err := c.oracle.occupy(balancer); err != nil {
			return "", state, err
		}
		id = partID(balancer, path)
	}
	err = c.call(ctx, id, func(r *request) (err error) {
		if err := r.register(kindOf[S](), known == nil, k.uses(in)); err != nil {
			return err
		}
		if k.save == nil {
			state = any(in).(S)
		} else if state, err = k.save(r, known, in); err != nil {
			return err
		}
		id = r.id
		r.put(id, state)
		return nil
	})
	return id, state, err
}

// register makes or finds the request's object, and records what it uses.
func (r *request) register(kind string, isNew bool, uses []string) error {
	switch {
	case isNew && r.Objects[r.id] != nil:
		return conflict("%s exists already", r.id)
	case isNew:
		if r.Serial++; r.id == "" {
			r.id = fmt.Sprintf("ocid1.%s.oc1..lab%d", strings.ToLower(kind), r.Serial)
		}
		r.Objects[r.id] = &object{Kind: kind, Tenancy: r.tenancyID, Serial: r.Serial}
	case !r.owns(r.id):
		return notFound(r.id)
	}
	for _, id := range uses {
		if !r.owns(id) {
			return notFound(fmt.Sprintf("%q", id))
		}
	}
	r.Objects[r.id].Uses = uses
	return nil
}

func (r *request) owns(id string) bool {
	if found := r.Objects[id]; found != nil {
		return found.Tenancy == r.tenancyID
	}
	return id == r.tenancyID || slices.Contains(r.tenancy.Compartments, id)
}

func (k kind[I, S]) delete(r *request) error {
	if !r.owns(r.id) {
		return pluginkit.ErrGone
	}
	for id, other := range r.Objects {
		if slices.Contains(other.Uses, r.id) {
			return conflict("%s is in use by %s", r.id, id)
		}
	}
	if k.remove != nil {
		if err := k.remove(r, get[S](r.cloud, r.id)); err != nil {
			return err
		}
	}
	delete(r.Objects, r.id)
	return nil
}

// occupy takes the time that a change to a balancer does, and refuses another meanwhile. The real plugin would
// queue it, as this one does with deletes: the engine sends those that precede a replacement in no set order.
func (o *oracle) occupy(balancer string) error {
	if _, isBusy := o.busy.LoadOrStore(balancer, true); isBusy {
		return conflict("%s is being updated, and takes one change at a time", balancer)
	}
	time.Sleep(100 * time.Millisecond)
	o.busy.Delete(balancer)
	return nil
}

func (c client) call(ctx context.Context, id string, handle func(*request) error) error {
	caller, err := c.logIn()
	if err != nil {
		return err
	}
	r := &request{caller: caller, oracle: c.oracle, ctx: ctx, id: id}
	err = c.oracle.change(ctx, func(locked *cloud) error {
		r.cloud = locked
		return handle(r)
	})
	if err != nil || r.later == nil {
		return err
	}
	return r.later()
}

func lookUp[A, R any](c client, handle func(*request, A) (R, error)) pluginkit.Function[A, R] {
	return func(ctx context.Context, args A) (result R, err error) {
		r := &request{oracle: c.oracle, ctx: ctx}
		if r.caller, err = c.logIn(); err != nil {
			return result, err
		}
		if r.cloud, err = c.oracle.load(); err != nil {
			return result, err
		}
		return handle(r, args)
	}
}

// placed holds the inputs that most kinds share.
type placed struct {
	CompartmentID string `json:"compartmentId"`
	DisplayName   string `json:"displayName,omitempty"`
}

// inVCN holds those of the parts of a network.
type inVCN struct {
	placed
	VCNID string `json:"vcnId"`
}

func (in inVCN) ids(more ...string) []string { return append(more, in.CompartmentID, in.VCNID) }

// sameVCN refuses the parts of another network.
func (r *request) sameVCN(vcnID string, ids ...string) error {
	for _, id := range ids {
		if !slices.Contains(r.Objects[id].Uses, vcnID) {
			return invalid("%s is not in the VCN %s", id, vcnID)
		}
	}
	return nil
}
