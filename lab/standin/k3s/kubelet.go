package main

import (
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"time"
)

// kubelet reports a node and its pods, with no more rights than a real kubelet has.
type kubelet struct {
	config settings
	api    *client
}

func now() string { return time.Now().UTC().Format(time.RFC3339) }

// register sets labels and taints only on a new Node. A Node that is deleted comes back only with a restart.
func (k *kubelet) register() error {
	name := k.config.text("node-name")
	labels := object{"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": runtime.GOARCH}
	for _, label := range k.config["node-label"] {
		key, value, _ := strings.Cut(label, "=")
		labels[key] = value
	}
	var taints []object
	for _, taint := range k.config["node-taint"] {
		pair, effect, _ := strings.Cut(taint, ":")
		key, value, _ := strings.Cut(pair, "=")
		taints = append(taints, object{"key": key, "value": value, "effect": effect})
	}
	err := k.api.call(http.MethodPost, "/api/v1/nodes",
		object{"metadata": object{"name": name, "labels": labels}, "spec": object{"taints": taints}}, nil)
	switch {
	case hasStatus(err, http.StatusConflict):
		return nil
	case hasStatus(err, http.StatusForbidden), hasStatus(err, http.StatusUnprocessableEntity):
		return fatalError{fmt.Errorf("kubelet exited: %w", err)}
	}
	return err
}

func (k *kubelet) heartbeat() error {
	name := k.config.text("node-name")
	room := object{"cpu": fmt.Sprint(runtime.NumCPU()), "memory": "2Gi", "pods": "110", "ephemeral-storage": "20Gi"}
	return k.api.call(http.MethodPatch, "/api/v1/nodes/"+name+"/status", object{"status": object{
		"capacity":    room,
		"allocatable": room,
		"addresses":   []object{{"type": "InternalIP", "address": k.config.text("node-ip")}, {"type": "Hostname", "address": name}},
		"nodeInfo":    object{"kubeletVersion": version(), "operatingSystem": "linux", "architecture": runtime.GOARCH},
		"conditions": []object{{
			"type": "Ready", "status": "True", "reason": "KubeletReady", "message": "kubelet is posting ready status", "lastHeartbeatTime": now(),
		}},
	}}, nil)
}

type pod struct {
	Metadata metadata
	Spec     struct {
		RestartPolicy string
		Containers    []struct{ Name, Image string }
	}
	Status struct {
		Phase      string
		Conditions []struct{ Type, Status string }
	}
}

func (p pod) needsReport() bool {
	for _, condition := range p.Status.Conditions {
		if condition.Type == "Ready" {
			return p.Status.Phase == "Running" && condition.Status != "True"
		}
	}
	return true
}

func (k *kubelet) syncPods() error {
	var pods struct{ Items []pod }
	err := k.api.call(http.MethodGet, "/api/v1/pods?resourceVersion=0&fieldSelector=spec.nodeName="+k.config.text("node-name"), nil, &pods)
	for _, p := range pods.Items {
		path := "/api/v1/namespaces/" + p.Metadata.Namespace + "/pods/" + p.Metadata.Name
		switch {
		case p.Metadata.DeletionTimestamp != "":
			err = errors.Join(err, k.api.call(http.MethodDelete, path+"?gracePeriodSeconds=0", nil, nil))
		case p.needsReport():
			err = errors.Join(err, k.api.call(http.MethodPatch, path+"/status", object{"status": podStatus(p)}, nil))
		}
	}
	return err
}

func podStatus(p pod) object {
	phase, ready, state := "Running", "True", object{"running": object{"startedAt": now()}}
	if p.Spec.RestartPolicy != "Always" {
		phase, ready, state = "Succeeded", "False", object{"terminated": object{"exitCode": 0, "reason": "Completed", "finishedAt": now()}}
	}
	var containers []object
	for _, c := range p.Spec.Containers {
		containers = append(containers, object{"name": c.Name, "image": c.Image, "ready": ready == "True", "restartCount": 0, "state": state})
	}
	return object{
		"phase": phase, "startTime": now(), "containerStatuses": containers,
		"conditions": []object{{"type": "PodScheduled", "status": "True"}, {"type": "Ready", "status": ready, "lastTransitionTime": now()}},
	}
}
