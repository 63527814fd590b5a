package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"time"
)

const (
	leasesPath    = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
	leaseInterval = 10 * time.Second
	// statusInterval is how often a status that has not changed is posted. The Lease is the heartbeat.
	statusInterval = 5 * time.Minute
	microTime      = "2006-01-02T15:04:05.000000Z07:00"
)

var errNodeDeleted = errors.New("kube-proxy exited: the node has been deleted")

// reportingKubelet reports a node and its pods, with no more rights than a real kubelet has.
type reportingKubelet struct {
	name   string
	config settings
	api    *client
	// uid is the Node's, as last read.
	uid      string
	reported time.Time
}

func newReportingKubelet(config settings, api *client) *reportingKubelet {
	return &reportingKubelet{name: config.text("node-name"), config: config, api: api}
}

// serveKubeletPort answers as a kubelet does to a client without credentials.
func serveKubeletPort() error {
	server := &http.Server{
		Addr:              ":10250",
		Handler:           http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "Unauthorized", http.StatusUnauthorized) }),
		ReadHeaderTimeout: time.Minute,
		ErrorLog:          log.New(io.Discard, "", 0),
	}
	return fmt.Errorf("kubelet exited: %w", server.ListenAndServeTLS(agentDir+"/serving-kubelet.crt", agentDir+"/serving-kubelet.key"))
}

func (k *reportingKubelet) nodePath() string { return "/api/v1/nodes/" + k.name }

// run calls onReady once the Node is Ready, and ends when the Node is deleted.
func (k *reportingKubelet) run(ctx context.Context, onReady func()) error {
	if err := cmp.Or(checkKubeletArgs(k.config["kubelet-arg"]), k.config.checkLXC("/")); err != nil {
		pause(ctx, componentStartTime)
		return fmt.Errorf("kubelet exited: %w", err)
	}
	for _, step := range []func() error{k.register, k.syncNode, k.renewLease} {
		if err := retryForever(ctx, "register the node", step); err != nil {
			return err
		}
	}
	onReady()

	nodeChanged := k.api.watch(ctx, "/api/v1/nodes?fieldSelector=metadata.name="+k.name)
	podsChanged := k.api.watch(ctx, k.podsPath())
	tick := time.NewTimer(leaseInterval)
	for {
		var err error
		select {
		case <-ctx.Done():
			return nil
		case <-nodeChanged:
			err = k.syncNode()
		case <-podsChanged:
			err = k.syncPods()
		case <-tick.C:
			// A watch may hang on a server that has been cut off, so this reads everything again.
			err = errors.Join(k.renewLease(), k.syncNode(), k.syncPods())
			tick.Reset(leaseInterval)
		}
		if errors.Is(err, errNodeDeleted) {
			return errNodeDeleted
		}
		if err != nil {
			tick.Reset(time.Second)
		}
	}
}

func parseLabels(pairs []string) map[string]string {
	labels := map[string]string{}
	for _, pair := range pairs {
		key, value, _ := strings.Cut(pair, "=")
		labels[key] = value
	}
	return labels
}

// register sets taints only on a new Node, and labels at each start.
func (k *reportingKubelet) register() error {
	labels := map[string]string{"kubernetes.io/hostname": k.name, "kubernetes.io/os": "linux", "kubernetes.io/arch": runtime.GOARCH}
	maps.Copy(labels, parseLabels(k.config["node-label"]))
	var taints []object
	for _, taint := range k.config["node-taint"] {
		pair, effect, _ := strings.Cut(taint, ":")
		key, value, _ := strings.Cut(pair, "=")
		taints = append(taints, object{"key": key, "value": value, "effect": effect})
	}
	err := k.api.call(http.MethodPost, "/api/v1/nodes",
		object{"metadata": object{"name": k.name, "labels": labels}, "spec": object{"taints": taints}}, nil)
	switch {
	case hasStatus(err, http.StatusConflict):
		return k.api.call(http.MethodPatch, k.nodePath(), object{"metadata": object{"labels": labels}}, nil)
	case hasStatus(err, http.StatusForbidden), hasStatus(err, http.StatusUnprocessableEntity):
		return fatalError{fmt.Errorf("kubelet exited: %w", err)}
	}
	return err
}

// syncNode posts the status at startup, at each statusInterval, and after the controller manager has marked the node as unreachable.
func (k *reportingKubelet) syncNode() error {
	var own node
	err := k.api.call(http.MethodGet, k.nodePath(), nil, &own)
	if hasStatus(err, http.StatusNotFound) {
		return k.onNodeDeleted()
	}
	if err != nil {
		return err
	}
	k.uid = own.Metadata.UID
	if slices.Contains(own.Status.Conditions, condition{"Ready", "True"}) && time.Since(k.reported) < statusInterval {
		return nil
	}
	return k.postStatus()
}

// onNodeDeleted stops K3s, as kube-proxy does from Kubernetes 1.37 on. Without kube-proxy, K3s keeps running, and registers at its next start.
func (k *reportingKubelet) onNodeDeleted() error {
	if k.config.isOn("disable-kube-proxy") {
		return nil
	}
	return fatalError{errNodeDeleted}
}

func (k *reportingKubelet) postStatus() error {
	room := object{"cpu": fmt.Sprint(runtime.NumCPU()), "memory": "2Gi", "pods": "110", "ephemeral-storage": "20Gi"}
	err := k.api.call(http.MethodPatch, k.nodePath()+"/status", object{"status": object{
		"capacity":    room,
		"allocatable": room,
		"addresses":   []object{{"type": "InternalIP", "address": k.config.text("node-ip")}, {"type": "Hostname", "address": k.name}},
		"nodeInfo":    object{"kubeletVersion": version(), "operatingSystem": "linux", "architecture": runtime.GOARCH},
		"conditions": []object{{
			"type": "Ready", "status": "True", "reason": "KubeletReady", "message": "kubelet is posting ready status", "lastHeartbeatTime": now(),
		}},
	}}, nil)
	if err == nil {
		k.reported = time.Now()
	}
	return err
}

func (k *reportingKubelet) renewLease() error {
	owner := object{"apiVersion": "v1", "kind": "Node", "name": k.name, "uid": k.uid}
	lease := object{
		"metadata": object{"name": k.name, "ownerReferences": []object{owner}},
		"spec":     object{"holderIdentity": k.name, "leaseDurationSeconds": 40, "renewTime": time.Now().UTC().Format(microTime)},
	}
	err := k.api.call(http.MethodPatch, leasesPath+"/"+k.name, lease, nil)
	if hasStatus(err, http.StatusNotFound) {
		return k.api.call(http.MethodPost, leasesPath, lease, nil)
	}
	return err
}
