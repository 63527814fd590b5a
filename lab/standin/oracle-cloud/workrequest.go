package main

import (
	"context"
	"errors"
	"time"
)

// workRequest reports the result of a change's asynchronous part.
type workRequest struct {
	ID            string         `json:"id"`
	CompartmentID string         `json:"compartmentId"`
	Status        string         `json:"status"`
	Resources     []workResource `json:"resources"`
	TimeAccepted  time.Time      `json:"timeAccepted"`
	TimeFinished  time.Time      `json:"timeFinished,omitzero"`
	// Errors has a path of its own in the API.
	Errors []apiError `json:"errors"`
}

type workResource struct {
	EntityType string `json:"entityType"`
	ActionType string `json:"actionType"`
	Identifier string `json:"identifier"`
}

// What a work request does to its resource.
const (
	created = "CREATED"
	updated = "UPDATED"
	deleted = "DELETED"
)

var workRequestRoutes = routes{
	"GET " + coreAPI + "/workRequests/{id}":     readWork(func(w workRequest) any { return w }),
	"GET " + balancerAPI + "/workRequests/{id}": readWork(func(w workRequest) any { return w }),

	"GET " + coreAPI + "/workRequests/{id}/errors":     readWork(func(w workRequest) any { return w.Errors }),
	"GET " + balancerAPI + "/workRequests/{id}/errors": readWork(func(w workRequest) any { return members{"items": w.Errors} }),
}

func readWork(part func(workRequest) any) handler {
	return func(r *request) (any, error) {
		work := r.WorkRequests[r.id]
		if work == nil || work.CompartmentID != r.tenancyID {
			return nil, notFound(r.id)
		}
		return part(*work), nil
	}
}

// job is the work behind a work request.
type job struct {
	// subject is the ID of the resource that the work request names. If settled is set, the resource gets that state afterwards.
	subject, settled string
	// do is optional. It runs without the cloud's lock.
	do func(context.Context) error
	// failed is optional. It runs after the subject has been settled.
	failed func(*cloud) error

	workRequest string
}

// start schedules a job to run after the reply.
func (r *request) start(action string, j job) {
	if action == created && r.Objects[r.id].Kind == r.FailNext {
		r.FailNext = ""
		j.do = func(context.Context) error { return errors.New("an internal error occurred") }
	}
	j.workRequest = ocid[workRequest](len(r.WorkRequests))
	r.WorkRequests[j.workRequest] = &workRequest{
		ID: j.workRequest, CompartmentID: r.tenancyID, Status: "IN_PROGRESS", TimeAccepted: time.Now().UTC(),
		Resources: []workResource{{r.Objects[j.subject].Kind, action, j.subject}},
	}
	r.job = &j
}

func (o *oracle) run(j *job) {
	done := make(chan struct{})
	o.jobs.Store(j.subject, done)
	o.jobs.Store(j.workRequest, done)
	go func() {
		defer close(done)
		var failure error
		if j.do != nil {
			failure = j.do(context.Background())
		}
		if failure != nil {
			o.log.Printf("%s of %s failed: %v", j.workRequest, j.subject, failure)
		}
		if err := o.change(context.Background(), func(c *cloud) error { return j.finish(c, failure) }); err != nil {
			o.log.Printf("finishing %s: %v", j.workRequest, err)
		}
	}()
}

func (j *job) finish(c *cloud, failure error) error {
	work := c.WorkRequests[j.workRequest]
	work.Status = "SUCCEEDED"
	work.TimeFinished = time.Now().UTC()
	exists := c.Objects[j.subject] != nil
	if exists && j.settled != "" {
		c.setState(j.subject, j.settled)
	}
	if failure == nil {
		return nil
	}
	work.Status = "FAILED"
	work.Errors = []apiError{{Code: "InternalError", Message: failure.Error()}}
	if !exists || j.failed == nil {
		return nil
	}
	return j.failed(c)
}

// awaitJob delays a poll until its job is done, which avoids most of the provider's pauses between polls.
func (o *oracle) awaitJob(id string) {
	if done, found := o.jobs.Load(id); found {
		select {
		case <-done.(chan struct{}):
		case <-time.After(10 * time.Second):
		}
	}
}
