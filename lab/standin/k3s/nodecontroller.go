package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

const (
	etcdLabel         = "node-role.kubernetes.io/etcd"
	controlPlaneLabel = "node-role.kubernetes.io/control-plane"

	nameAnnotation    = "etcd.k3s.cattle.io/node-name"
	addressAnnotation = "etcd.k3s.cattle.io/node-address"
	removeAnnotation  = "etcd.k3s.cattle.io/remove"
	removedAnnotation = "etcd.k3s.cattle.io/removed-node-name"

	// etcdFinalizer is put on every Node. It delays the Node's deletion until its etcd member, if any, has been removed.
	etcdFinalizer = "wrangler.cattle.io/managed-etcd-controller"
)

// nodeAction is the next thing that the member controller does for a Node.
type nodeAction int

const (
	leaveNode nodeAction = iota
	addFinalizer
	releaseNode
	removeMemberAndRelease
	removeMemberAndAnnotate
	clearRemoval
)

// nextAction fails for a server's Node that does not name its member. Such a Node cannot be deleted.
func nextAction(n metadata) (nodeAction, error) {
	_, isServer := n.Labels[etcdLabel]
	name, hasName := n.Annotations[nameAnnotation]
	_, hasAddress := n.Annotations[addressAnnotation]
	request, hasRequest := n.Annotations[removeAnnotation]
	removed, wasRemoved := n.Annotations[removedAnnotation]
	isDeleted, isHeld := n.DeletionTimestamp != "", slices.Contains(n.Finalizers, etcdFinalizer)
	switch {
	case isDeleted && !isHeld:
		return leaveNode, nil
	case !isHeld:
		return addFinalizer, nil
	case isDeleted && (!isServer || removed != ""):
		return releaseNode, nil
	case !isDeleted && (!isServer || !hasRequest):
		return leaveNode, nil
	case !hasName:
		return leaveNode, fmt.Errorf("node name annotation for node %s not found", n.Name)
	case !hasAddress:
		return leaveNode, fmt.Errorf("node address annotation for node %s not found", n.Name)
	case isDeleted:
		return removeMemberAndRelease, nil
	case wasRemoved && removed != name:
		return clearRemoval, nil
	case !wasRemoved && strings.EqualFold(request, "true"):
		return removeMemberAndAnnotate, nil
	}
	return leaveNode, nil
}

// controlNodes syncs the Nodes whenever one changes, and each second while there is work left.
func (s *server) controlNodes(ctx context.Context) {
	changed := s.api.watch(ctx, "/api/v1/nodes?")
	var retry <-chan time.Time
	var logged string
	for {
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-retry:
		}
		isDone, err := s.syncNodes()
		retry = nil
		if !isDone {
			retry = time.After(time.Second)
		}
		if err != nil && err.Error() != logged && ctx.Err() == nil {
			logged = err.Error()
			logf("error", "error syncing nodes: handler managed-etcd-controller: %v, requeuing", err)
		}
	}
}

// syncNodes manages the members only on etcd's leader, whereas K3s elects a server by a lease. The leader may itself be the one to remove.
func (s *server) syncNodes() (isDone bool, _ error) {
	var nodes struct{ Items []node }
	if err := s.api.call(http.MethodGet, "/api/v1/nodes", nil, &nodes); err != nil {
		return false, err
	}
	var failures []error
	isDone = true
	for _, n := range nodes.Items {
		if n.Metadata.Name == s.config.text("node-name") {
			failures = append(failures, s.markOwnNode(n.Metadata))
		}
		if s.onSQLite {
			continue
		}
		action, err := nextAction(n.Metadata)
		if action != leaveNode {
			isDone = false
			if isEtcdLeader() {
				err = s.act(action, n.Metadata)
			}
		}
		if !hasStatus(err, http.StatusConflict) {
			failures = append(failures, err)
		}
	}
	err := errors.Join(failures...)
	return isDone && err == nil, err
}

func (s *server) markOwnNode(n metadata) error {
	if s.onSQLite {
		if n.Labels[controlPlaneLabel] == "true" {
			return nil
		}
		return s.patchNode(n, object{"labels": object{controlPlaneLabel: "true"}})
	}
	address := s.config.text("node-ip")
	hasLabels := n.Labels[etcdLabel] == "true" && n.Labels[controlPlaneLabel] == "true"
	if hasLabels && n.Annotations[nameAnnotation] == s.memberName && n.Annotations[addressAnnotation] == address {
		return nil
	}
	return s.patchNode(n, object{
		"labels":      object{etcdLabel: "true", controlPlaneLabel: "true"},
		"annotations": object{nameAnnotation: s.memberName, addressAnnotation: address},
	})
}

func (s *server) act(action nodeAction, n metadata) error {
	name, address := n.Annotations[nameAnnotation], n.Annotations[addressAnnotation]
	switch action {
	case addFinalizer:
		return s.patchNode(n, object{"resourceVersion": n.ResourceVersion, "finalizers": append(n.Finalizers, etcdFinalizer)})
	case releaseNode:
		return s.release(n)
	case removeMemberAndRelease:
		if err := removeMember(name, address); err != nil {
			return err
		}
		return s.release(n)
	case removeMemberAndAnnotate:
		err := removeMember(name, address)
		if errors.Is(err, errLastVoter) {
			logf("error", "etcd member removal rejected, clearing remove annotation: %v", err)
			return s.patchNode(n, object{"annotations": object{removeAnnotation: nil}})
		}
		if err != nil {
			return err
		}
		return s.patchNode(n, object{"annotations": object{removedAnnotation: name, removeAnnotation: nil, nameAnnotation: nil, addressAnnotation: nil}})
	case clearRemoval:
		return s.patchNode(n, object{"annotations": object{removedAnnotation: nil, removeAnnotation: nil}})
	}
	return nil
}

// release removes a deleted Node's finalizer, and its node password.
func (s *server) release(n metadata) error {
	err := s.api.call(http.MethodDelete, secretsPath+"/"+passwordSecret(n.Name), nil, nil)
	if err != nil && !hasStatus(err, http.StatusNotFound) {
		return err
	}
	others := slices.DeleteFunc(n.Finalizers, func(finalizer string) bool { return finalizer == etcdFinalizer })
	return s.patchNode(n, object{"finalizers": others})
}

// patchNode includes the UID. Otherwise a request that an election has delayed could change a later Node with the same name.
func (s *server) patchNode(n metadata, change object) error {
	change["uid"] = n.UID
	return s.api.call(http.MethodPatch, "/api/v1/nodes/"+n.Name, object{"metadata": change}, nil)
}
