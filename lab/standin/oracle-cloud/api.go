package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
)

// Paths start with the version of their service's API. Compute, networks, volumes and identity share one.
const (
	coreAPI     = "/20160918"
	balancerAPI = "/20200501"
)

// request is one signed call.
type request struct {
	*cloud
	caller
	oracle *oracle
	http   *http.Request
	body   []byte
	// id is the ID of the object in the request's path.
	id string
	// job is the asynchronous work that follows the reply, if any.
	job *job
}

// handler returns the reply's body, or nil for none.
type handler func(*request) (any, error)

// routes maps patterns of http.ServeMux to their handlers. In a pattern, {id} is the object's ID.
type routes map[string]handler

func (o *oracle) api() http.Handler {
	mux := http.NewServeMux()
	for _, service := range []routes{
		catalogueRoutes, listRoutes, workRequestRoutes, policies.routes(),
		vcns.routes(), subnets.routes(), internetGateways.routes(), routeTables.routes(), publicIPs.routes(),
		securityLists.routes(), securityGroups.routes(), groupRuleRoutes, peeringGateways.routes(), peeringRoutes,
		instances.routes(), instanceRoutes, volumes.routes(), attachments.routes(), volumeRoutes, backupRoutes, balancerRoutes(),
	} {
		for pattern, handle := range service {
			mux.Handle(pattern, o.endpoint(handle))
		}
	}
	// Answer an unknown path with neither 404, which the provider reads as a deleted object, nor 501, which it retries for minutes.
	mux.Handle("/", o.endpoint(func(r *request) (any, error) {
		return nil, invalid("the lab does not simulate %s %s", r.http.Method, r.http.URL.Path)
	}))
	return mux
}

func (o *oracle) endpoint(handle handler) http.HandlerFunc {
	return func(w http.ResponseWriter, call *http.Request) {
		r := &request{oracle: o, http: call, id: call.PathValue("id")}
		reply, err := r.process(handle)
		status := http.StatusOK
		switch {
		case err != nil:
			// Report the lab's own failures as 400: the provider would retry a 500 for minutes.
			refusal := &apiError{http.StatusBadRequest, "LabFailure", err.Error()}
			errors.As(err, &refusal)
			status, reply = refusal.status, refusal
		case reply == nil:
			status = http.StatusNoContent
		}
		if err == nil && r.job != nil {
			w.Header().Set("Opc-Work-Request-Id", r.job.workRequest)
			o.run(r.job)
		}
		o.log.Println(call.Method, call.URL, status, cmp.Or[any](err, ""))
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		if reply != nil {
			_ = json.NewEncoder(w).Encode(reply) // The caller may have gone.
		}
	}
}

func (r *request) process(handle handler) (reply any, err error) {
	if r.body, err = io.ReadAll(r.http.Body); err != nil {
		return nil, err
	}
	if r.caller, err = r.oracle.authenticate(r.http, r.body); err != nil {
		return nil, err
	}
	if r.http.Method == http.MethodGet {
		r.oracle.awaitJob(r.id)
		if r.cloud, err = r.oracle.load(); err != nil {
			return nil, err
		}
		return handle(r)
	}
	err = r.oracle.change(r.http.Context(), func(locked *cloud) (err error) {
		r.cloud = locked
		reply, err = handle(r)
		return err
	})
	return reply, err
}

func (r *request) query(name string) string { return r.http.URL.Query().Get(name) }

func (r *request) decode(details any) error {
	if err := json.Unmarshal(r.body, details); err != nil {
		return invalid("%v", err)
	}
	return nil
}

// apiError is one of Oracle's errors. The provider takes any message with "not found" or "does not exist"
// to mean that the object is gone.
type apiError struct {
	status  int
	Code    string `json:"code"`
	Message string `json:"message"`
}

func (e *apiError) Error() string { return fmt.Sprintf("%d-%s, %s", e.status, e.Code, e.Message) }

func invalid(format string, args ...any) error {
	return &apiError{http.StatusBadRequest, "InvalidParameter", fmt.Sprintf(format, args...)}
}

func notFound(what string) error {
	return &apiError{http.StatusNotFound, "NotAuthorizedOrNotFound", fmt.Sprintf("%q is not found, or this user may not use it", what)}
}

func conflict(format string, args ...any) error {
	return &apiError{http.StatusConflict, "Conflict", fmt.Sprintf(format, args...)}
}
