package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"iter"
	"log"
	"maps"
	"os"
	"reflect"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/lab/internal/world"
)

// oracle is one process's handle on the cloud. The API server, each balancer and the console are separate processes.
type oracle struct {
	world    *world.World
	hardware func() hardware
	log      *log.Logger
	// policyDelay is how long a new policy takes to become effective.
	policyDelay time.Duration
	// jobs holds, for the IDs of each job's subject and work request, a channel that is closed when the job is done.
	jobs sync.Map
}

// hardware is a world.Datacenter, which needs root.
type hardware interface {
	Rewire(ctx context.Context, before, after []world.VCN) error
	Launch(ctx context.Context, host, hostname, userData, keys string) error
	Restart(ctx context.Context, host string) error
	Stop(ctx context.Context, host string) error
	Terminate(ctx context.Context, host string) error
	SizeVolume(ctx context.Context, volume string, gigabytes int) error
	DeleteVolume(volume string) error
	Attach(ctx context.Context, host, device, volume string) error
	Detach(host, device string) error
	StartBalancer(host string, args ...string) error
}

// cloud is the stored state of all tenancies.
type cloud struct {
	Objects map[string]*object
	// Ended holds the deleted objects that can still be read.
	Ended        map[string]*object
	WorkRequests map[string]*workRequest
	// Serial is the number of the newest object.
	Serial int
	// NewerImages counts the builds that have been published since the lab started.
	NewerImages int
	// Capacity is how many more instances can be launched; nil for any number.
	Capacity *int
	// FailNext is a kind of object. The next one of that kind gets its ID, and then fails to be created.
	FailNext string
}

type object struct {
	Kind, Tenancy string
	Serial        int
	// Container is set for an instance, and its parts, that the lab boots as an existing host.
	Container string `json:",omitempty"`
	// Uses lists the objects that cannot be deleted before this one.
	Uses  []string
	State json.RawMessage
}

func (o *object) members() members {
	state := members{}
	_ = state.overlay(o.State) // It is what put wrote.
	return state
}

func kindOf[S any]() string { return reflect.TypeFor[S]().Name() }

// get returns the zero value for an ID that names no object of that kind.
func get[S any](c *cloud, id string) (state S) {
	if has[S](c, id) {
		_ = json.Unmarshal(c.Objects[id].State, &state) // It is what put wrote.
	}
	return state
}

func has[S any](c *cloud, id string) bool {
	return c.Objects[id] != nil && c.Objects[id].Kind == kindOf[S]()
}

func (c *cloud) put(id string, state any) { c.Objects[id].State, _ = json.Marshal(state) }

func (c *cloud) setState(id, lifecycleState string) {
	state := c.Objects[id].members()
	state["lifecycleState"] = lifecycleState
	c.put(id, state)
}

// end deletes an object and its parts. With a lifecycle state, the object stays readable in that state.
func (c *cloud) end(id, lifecycleState string) {
	if lifecycleState != "" {
		c.setState(id, lifecycleState)
		c.Ended[id] = c.Objects[id]
	}
	maps.DeleteFunc(c.Objects, func(other string, _ *object) bool { return other == id || isPartOf(id, other) })
}

// isPartOf reports whether an ID is that of a part of the owner: a part's ID is the owner's ID followed by a path.
func isPartOf(owner, id string) bool { return strings.HasPrefix(id, owner+"/") }

func all[S any](c *cloud) iter.Seq2[string, S] {
	return func(yield func(string, S) bool) {
		for _, id := range sorted.Keys(c.Objects) {
			if has[S](c, id) && c.Objects[id].State != nil && !yield(id, get[S](c, id)) {
				return
			}
		}
	}
}

func partsOf[S any](c *cloud, owner string) []S {
	parts := []S{}
	for id, part := range all[S](c) {
		if isPartOf(owner, id) {
			parts = append(parts, part)
		}
	}
	return parts
}

func (o *oracle) file() string { return o.world.Path("oci", "cloud.json") }

func (o *oracle) load() (*cloud, error) {
	c := &cloud{Objects: map[string]*object{}, Ended: map[string]*object{}, WorkRequests: map[string]*workRequest{}}
	saved, err := os.ReadFile(o.file())
	if errors.Is(err, fs.ErrNotExist) {
		return c, nil
	}
	return c, cmp.Or(err, json.Unmarshal(saved, c))
}

// change edits the cloud under a lock, and updates the kernel's networks to match. A refused edit changes nothing.
func (o *oracle) change(ctx context.Context, edit func(*cloud) error) error {
	lock, err := os.Open(o.world.Path("oci"))
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	c, err := o.load()
	if err != nil {
		return err
	}
	before := c.topology()
	if err := edit(c); err != nil {
		return err
	}
	if after := c.topology(); !reflect.DeepEqual(before, after) {
		if err := o.hardware().Rewire(context.WithoutCancel(ctx), before, after); err != nil {
			return err
		}
	}
	saved, err := json.MarshalIndent(c, "", "  ")
	return cmp.Or(err, os.WriteFile(o.file()+".new", saved, 0o600), os.Rename(o.file()+".new", o.file()))
}
