//go:build lab

package test

import (
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/stacks/outputs"
)

// serveFromPods puts a pod on each node of the production stack, behind both of its balancers. It checks that pods
// of the two accounts talk, and that a request to each reserved IP ends in a pod.
func (l *lab) serveFromPods(out outputs.Outputs) {
	l.t.Helper()
	l.deploy("ingress.yaml", "daemonset/ingress")
	podOn := func(node string) (name, address string) {
		name, address, _ = strings.Cut(l.kubectl("get", "pods", "--selector=app=ingress", "--field-selector=spec.nodeName="+node,
			"-o", "jsonpath={.items[0].metadata.name} {.items[0].status.podIP}"), " ")
		return name, address
	}
	for _, pair := range [][2]string{{"worker-a", "worker-b-1"}, {"worker-b-2", "master"}} {
		require.NotEqual(l.t, out.Nodes[pair[0]].Account, out.Nodes[pair[1]].Account)
		client, _ := podOn(pair[0])
		_, server := podOn(pair[1])
		require.Equal(l.t, "pod-on-"+pair[1]+"\n3000000",
			l.kubectl("exec", client, "--", "sh", "-c", `timeout 30 wget -qO- "$0/" && timeout 30 wget -qO- "$0/large" | wc -c`, "http://"+server+":8080"))
	}

	for name, balancer := range out.LoadBalancers {
		// Each of these nodes is in another account than one of the balancers.
		unanswered := map[string]bool{"pod-on-worker-a": true, "pod-on-worker-b-1": true, "pod-on-worker-b-2": true}
		l.eventually("the reserved IP of "+name+" has led to a pod on each worker", func() bool {
			const ask = `exec 3<>"/dev/tcp/$0/443"; printf 'GET / HTTP/1.0\r\n\r\n' >&3; tail -n 1 <&3`
			heard, _ := l.tryExec(append(asOutsider, "bash", "-c", `for _ in {1..10}; do timeout 5 bash -c "$0" "$1" || break; done`, ask, balancer.PublicIP)...)
			for answer := range strings.FieldsSeq(heard) {
				delete(unanswered, answer)
			}
			return len(unanswered) == 0
		})
	}
}
