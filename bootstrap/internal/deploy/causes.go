package deploy

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// This file finds why pods do not run. It quotes the scheduler, the kubelet and the controllers, and never a container's
// output, termination message, command or probe: any of those may show a secret.

// observations are the pods and warnings in one namespace, and the cluster's nodes.
type observations struct {
	pods   []pod
	events []event
	nodes  []node
}

type metadata struct {
	Name, UID         string
	DeletionTimestamp *time.Time
}

type condition struct{ Type, Status, Reason, Message string }

type pod struct {
	Metadata metadata
	Spec     struct{ NodeName string }
	Status   struct {
		Phase, Reason, Message                   string
		Conditions                               []condition
		InitContainerStatuses, ContainerStatuses []container
	}
}

func (p pod) containers() []container {
	return slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses)
}

type container struct {
	Name, Image      string
	Ready            bool
	RestartCount     int
	State, LastState struct {
		Running    *struct{ StartedAt time.Time }
		Waiting    struct{ Reason, Message string }
		Terminated *termination
	}
}

// recoveryTime is how long a container must run after a crash to count as recovered.
const recoveryTime = 2 * time.Minute

// hasJustCrashed reports whether a container runs, but only since a recent crash.
// Without a readiness probe it is Ready then, even in a crash loop.
func (c container) hasJustCrashed() bool {
	running, ended := c.State.Running, c.LastState.Terminated
	return running != nil && ended != nil && ended.ExitCode != 0 && time.Since(running.StartedAt) < recoveryTime
}

type termination struct {
	ExitCode int
	Reason   string
}

type event struct {
	InvolvedObject  struct{ Kind, Name, UID string }
	Reason, Message string
	LastTimestamp   time.Time
}

type node struct {
	Metadata metadata
	Status   struct{ Conditions []condition }
}

// find returns the condition of a type, or a zero one.
func find(conditions []condition, conditionType string) condition {
	for _, c := range conditions {
		if c.Type == conditionType {
			return c
		}
	}
	return condition{}
}

// These keep an error readable.
const (
	maxCauses      = 12
	maxCauseLength = 600
)

// causes returns a line for each pod that is not ready, crashes or could not be created, and then for each node that is not ready.
func (o observations) causes() (lines []string) {
	slices.SortStableFunc(o.events, func(a, b event) int { return b.LastTimestamp.Compare(a.LastTimestamp) })
	for _, p := range o.pods {
		isDone := p.Status.Phase == "Succeeded" || p.Metadata.DeletionTimestamp != nil
		isReady := find(p.Status.Conditions, "Ready").Status == "True"
		crashes := slices.ContainsFunc(p.containers(), container.hasJustCrashed)
		if !isDone && (!isReady || crashes) {
			lines = append(lines, p.Metadata.Name+" "+o.podCause(p))
		}
	}
	lines = append(lines, o.controllerCauses()...)
	if len(lines) == 0 {
		return nil
	}
	lines = append(limited(lines, maxCauses), limited(o.nodeCauses(), 3)...)
	for i, line := range lines {
		lines[i] = fmt.Sprintf("%.*s", maxCauseLength, withoutCredentials(strings.Join(strings.Fields(line), " ")))
	}
	return lines
}

func limited(lines []string, limit int) []string {
	if len(lines) <= limit {
		return lines
	}
	return append(lines[:limit:limit], fmt.Sprintf("and %d more", len(lines)-limit))
}

func (o observations) podCause(p pod) string {
	if p.Status.Reason != "" {
		return fmt.Sprintf("was refused or evicted by %s (%s): %s", p.Spec.NodeName, p.Status.Reason, p.Status.Message)
	}
	if p.Spec.NodeName == "" {
		return "cannot be scheduled: " + cmp.Or(find(p.Status.Conditions, "PodScheduled").Message, "the scheduler has not processed it")
	}
	for _, c := range p.containers() {
		if cause := o.containerCause(p, c); cause != "" {
			return cause
		}
	}
	last := o.lastWarning(p, "", "FailedCreatePodSandBox", "NetworkNotReady", "FailedMount", "FailedAttachVolume")
	switch {
	case last == nil:
		return fmt.Sprintf("has not started on %s yet, where it may still be pulling its images", p.Spec.NodeName)
	case strings.Contains(last.Message, "network"):
		return fmt.Sprintf("has no network on %s: %s", p.Spec.NodeName, last.Message)
	default:
		return fmt.Sprintf("cannot start on %s: %s", p.Spec.NodeName, last.Message)
	}
}

// containerCause returns nothing for a container that is healthy, or that only waits for its pod.
func (o observations) containerCause(p pod, c container) string {
	waiting := c.State.Waiting
	ended := cmp.Or(c.State.Terminated, c.LastState.Terminated)
	switch {
	case c.Ready && !c.hasJustCrashed():
		return ""
	case strings.Contains(waiting.Reason, "Image"):
		// Between two attempts, the status may say only ImagePullBackOff.
		if last := o.lastWarning(p, "Failed to pull image", "Failed"); last != nil {
			waiting.Message = last.Message
		}
		return fmt.Sprintf("cannot pull the image %s on %s: %s", c.Image, p.Spec.NodeName, waiting.Message)
	case waiting.Reason == "CreateContainerConfigError":
		return fmt.Sprintf("cannot create its container %s: %s", c.Name, waiting.Message)
	case ended != nil:
		return fmt.Sprintf("crashes: its container %s has ended with status %d (%s), and restarted %d times", c.Name, ended.ExitCode, ended.Reason, c.RestartCount)
	case c.State.Running != nil:
		return fmt.Sprintf("runs on %s, but its container %s is not ready", p.Spec.NodeName, c.Name)
	case !slices.Contains([]string{"", "ContainerCreating", "PodInitializing"}, waiting.Reason):
		return fmt.Sprintf("cannot start its container %s: %s", c.Name, waiting.Reason)
	}
	return ""
}

// lastWarning returns a pod's latest event that has one of the reasons and starts with the prefix, or nil.
func (o observations) lastWarning(p pod, prefix string, reasons ...string) *event {
	for _, e := range o.events {
		if e.InvolvedObject.UID == p.Metadata.UID && slices.Contains(reasons, e.Reason) && strings.HasPrefix(e.Message, prefix) {
			return &e
		}
	}
	return nil
}

// controllerCauses explains pods that do not exist: admission has refused them, or their job has given up and deleted them.
func (o observations) controllerCauses() (lines []string) {
	seen := map[string]bool{}
	for _, e := range o.events {
		owner := e.InvolvedObject
		hasPod := slices.ContainsFunc(o.pods, func(p pod) bool { return strings.HasPrefix(p.Metadata.Name, owner.Name+"-") })
		if (e.Reason == "FailedCreate" || e.Reason == "BackoffLimitExceeded") && !hasPod && !seen[owner.Name] {
			seen[owner.Name] = true
			lines = append(lines, fmt.Sprintf("the %s %s has no pod: %s", owner.Kind, owner.Name, e.Message))
		}
	}
	return lines
}

func (o observations) nodeCauses() (lines []string) {
	for _, n := range o.nodes {
		if ready := find(n.Status.Conditions, "Ready"); ready.Status != "True" {
			lines = append(lines, fmt.Sprintf("the node %s is not Ready: %s", n.Metadata.Name, ready.Message))
		}
	}
	return lines
}

var (
	urlLogin = regexp.MustCompile(`[^\s"/:]+:[^\s"/]+@([\w.-]+(:\d+)?/)|://[^\s"/]+@`)
	urlQuery = regexp.MustCompile(`(://[^\s"?]+)\?[^\s"]*`)
)

// withoutCredentials masks logins in addresses, and the queries with which registries sign their redirects.
// The engine masks the stack's own secrets.
func withoutCredentials(text string) string {
	text = urlLogin.ReplaceAllStringFunc(text, func(match string) string {
		scheme := ""
		if strings.HasPrefix(match, "://") {
			scheme = "://"
		}
		return scheme + "***" + match[strings.LastIndex(match, "@"):]
	})
	return urlQuery.ReplaceAllString(text, "$1")
}
