#!/usr/bin/env bash
# Assertions about the running cluster.
# shellcheck disable=SC2034,SC2154 # run.sh declares the variables that its parts share.

require_nodes() {
  local fields='{.metadata.name} {.status.nodeInfo.kubeletVersion} {.status.conditions[?(@.type=="Ready")].status}{.spec.unschedulable}'
  read_file "an edit has made $file invalid:"
  eventually "the nodes are ${nodes[*]}, each Ready and schedulable at $version" \
    prints "$(printf "%s $version True\n" "${nodes[@]}")" kube get nodes --output "jsonpath={range .items[*]}$fields{\"\\n\"}{end}"
}

# require_answer [NODE] has a new pod call the Service by name, which tests cluster DNS, kube-proxy and the pod network.
require_answer() {
  local client=client-$((++clients))
  apply "the pod $client" <<END
apiVersion: v1
kind: Pod
metadata: {name: $client}
spec:
  nodeName: "${1-}"
  restartPolicy: Never
  tolerations: [$tolerations]
  containers:
    - name: client
      image: "$image"
      command: [sh, -c, 'until timeout 5 wget -qO- http://web:8080 | grep -x $word; do sleep 1; done']
END
  eventually "the workload answers a pod${1:+ on $1}" prints Succeeded kube get pod "$client" --output 'jsonpath={.status.phase}'
  eventually "both replicas are ready" prints 2 kube get deployment web --output 'jsonpath={.status.readyReplicas}'
}

# apply WHAT creates the objects on standard input. A new namespace takes pods only once it has its service account.
apply() {
  cat >"$scratch/manifest"
  eventually "$1 is created" apply_manifest
}

apply_manifest() { kube apply --filename - <"$scratch/manifest"; }

uid_of() { kube get configmap "$1" --ignore-not-found --output 'jsonpath={.metadata.uid}'; }

api_is_gone() { ! bounded "$wait_limit" kubectl --request-timeout=10s get --raw /version; }
