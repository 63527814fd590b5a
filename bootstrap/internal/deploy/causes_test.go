package deploy

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func causesOf(t *testing.T, pods, events, nodes string) string {
	t.Helper()
	var view observations
	require.NoError(t, json.Unmarshal([]byte("["+pods+"]"), &view.pods))
	require.NoError(t, json.Unmarshal([]byte("["+events+"]"), &view.events))
	require.NoError(t, json.Unmarshal([]byte("["+nodes+"]"), &view.nodes))
	return strings.Join(view.causes(), "\n")
}

func podWith(status string) string {
	return `{"metadata": {"name": "server-1", "uid": "u"}, "spec": {"nodeName": "a"}, "status": {` + status + `}}`
}

func containerWith(fields string) string {
	return podWith(`"containerStatuses": [{"name": "c", "image": "quay.io/argocd:v3", ` + fields + `}]`)
}

func warning(reason, message string) string {
	return `{"involvedObject": {"kind": "Job", "name": "init", "uid": "u"}, "lastTimestamp": null, "reason": "` + reason + `", "message": "` + message + `"}`
}

func TestEachCauseIsNamedWithoutASecret(t *testing.T) {
	const (
		creating = `"state": {"waiting": {"reason": "ContainerCreating"}}`
		killed   = `{"terminated": {"exitCode": 137, "reason": "OOMKilled", "message": "canary"}}`
	)
	for wanted, seen := range map[string][2]string{
		"server-1 cannot be scheduled: 0/1 nodes are available: 1 Insufficient memory.": {
			`{"metadata": {"name": "server-1"}, "status": {"conditions": [{"type": "PodScheduled", "message": "0/1 nodes are available: 1 Insufficient memory."}]}}`},
		"server-1 cannot pull the image quay.io/argocd:v3 on a: Failed to pull image: https://***@cdn/blob 403": {
			containerWith(`"state": {"waiting": {"reason": "ImagePullBackOff", "message": "Back-off"}}`),
			warning("Failed", "Error: ErrImagePull") + "," + warning("Failed", "Failed to pull image: https://me:canary@cdn/blob?signature=canary 403")},
		"server-1 cannot pull the image quay.io/argocd:v3 on a: bad name ***@quay.io/argocd:v3@sha256:0a": {
			containerWith(`"state": {"waiting": {"reason": "InvalidImageName", "message": "bad name me:canary@quay.io/argocd:v3@sha256:0a"}}`)},
		"server-1 crashes: its container c has ended with status 137 (OOMKilled), and restarted 3 times": {
			containerWith(`"restartCount": 3, "state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": ` + killed)},
		"server-1 crashes: its container first has ended with status 137 (OOMKilled), and restarted 0 times": {
			podWith(`"initContainerStatuses": [{"name": "done", "ready": true}, {"name": "first", "state": ` + killed + `}]`)},
		"server-1 has no network on a: failed to setup network for sandbox": {
			containerWith(creating), warning("FailedCreatePodSandBox", "failed to setup network for sandbox")},
		"server-1 cannot start on a: secret tls not found":                            {containerWith(creating), warning("FailedMount", "secret tls not found")},
		"server-1 has not started on a yet, where it may still be pulling its images": {containerWith(creating)},
		"server-1 cannot create its container c: secret redis not found": {
			containerWith(`"state": {"waiting": {"reason": "CreateContainerConfigError", "message": "secret redis not found"}}`)},
		"server-1 cannot start its container c: RunContainerError": {
			containerWith(`"state": {"waiting": {"reason": "RunContainerError", "message": "exec: canary"}}`)},
		"server-1 runs on a, but its container c is not ready":        {containerWith(`"state": {"running": {}}`), warning("Unhealthy", "canary")},
		"server-1 was refused or evicted by a (Evicted): low on disk": {podWith(`"phase": "Failed", "reason": "Evicted", "message": "low on disk"`)},
		"the Job init has no pod: exceeded quota":                     {"", warning("FailedCreate", "exceeded quota") + "," + warning("FailedCreate", "earlier")},
		"": {podWith(`"phase": "Succeeded"`) + "," + podWith(`"conditions": [{"type": "Ready", "status": "True"}]`)},
	} {
		assert.Equal(t, wanted, causesOf(t, seen[0], seen[1], ""))
	}
}

func TestAPodThatIsReadyBetweenTwoCrashesIsNamed(t *testing.T) {
	restarted := func(exitCode int, ago time.Duration) string {
		return podWith(fmt.Sprintf(`"conditions": [{"type": "Ready", "status": "True"}], "containerStatuses": [{"name": "c", "ready": true, "restartCount": 2,
			"state": {"running": {"startedAt": %q}}, "lastState": {"terminated": {"exitCode": %d, "reason": "Error", "message": "canary"}}}]`,
			time.Now().Add(-ago).Format(time.RFC3339), exitCode))
	}
	assert.Equal(t, "server-1 crashes: its container c has ended with status 3 (Error), and restarted 2 times", causesOf(t, restarted(3, time.Second), "", ""))
	assert.Empty(t, causesOf(t, restarted(3, time.Hour), "", ""), "it has recovered")
	assert.Empty(t, causesOf(t, restarted(0, time.Second), "", ""), "it has not crashed")
}

func TestManyCausesAreCutAndNodesFollow(t *testing.T) {
	const node = `{"metadata": {"name": "a"}, "status": {"conditions": [{"type": "Ready", "status": "False", "message": "cni plugin not initialized"}]}}`
	lines := strings.Split(causesOf(t, strings.Repeat(podWith("")+",", 19)+podWith(""), "", node), "\n")
	assert.Equal(t, []string{"and 8 more", "the node a is not Ready: cni plugin not initialized"}, lines[maxCauses:])
}

func TestAKubeconfigThatCannotBeReadIsNotQuoted(t *testing.T) {
	_, err := observe(t.Context(), "token: [canary", "argocd")
	require.Error(t, err)
	assert.NotContains(t, err.Error(), "canary")
}
