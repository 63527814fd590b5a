#!/usr/bin/env bash
# The steps of the run, in their order.
# shellcheck disable=SC2034,SC2154 # run.sh declares the variables that its parts share.

bring_up() {
  local taint
  set_keys protect=false
  has_resources=true
  update up
  lead=$(ask_pulumi stack output leadServer)
  ask_keelson kubeconfig --dir "$scratch" >/dev/null
  if api_is_gone &>/dev/null; then
    echo "The API is closed to this machine, as behind a bastion, so kubectl runs on $lead."
    via_ssh=true
  fi
  require_nodes
  # The workload must run even where the stack file taints every node. It must not tolerate a cordon, or no drain would end.
  for taint in $(kube get nodes --output 'jsonpath={.items[*].spec.taints[*].key}'); do
    [[ $taint == node.kubernetes.io/* ]] || tolerations+="{key: \"$taint\", operator: Exists}, "
  done
}

start_workload() {
  has_workload=true
  kube create namespace "$namespace"
  apply "the workload" <<END
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      terminationGracePeriodSeconds: 2
      tolerations: [$tolerations]
      containers:
        - name: web
          image: "$image"
          command: [sh, -c, 'mkdir -p /tmp/www && echo $word >/tmp/www/index.html && exec httpd -f -p 8080 -h /tmp/www']
          readinessProbe: {httpGet: {port: 8080}, periodSeconds: 2}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {app: web}
  ports: [{port: 8080}]
END
  require_answer
}

# Root apps need a while to sync.
verify() { eventually "keelson verify finds no fault" ask_keelson verify; }

add_node() {
  list_added_node
  update up
  require_nodes
  require_answer "$added"
}

upgrade() {
  set_keys "k3s.version=$later"
  update up
  require_nodes
  require_answer
}

snapshot_and_restore() {
  local uid said
  uid=$(kube create configmap before-snapshot --output 'jsonpath={.metadata.uid}')
  said=$(k3s_on_lead etcd-snapshot save 2>&1) || fail "$lead has taken no snapshot: $said"
  [[ $said =~ Snapshot\ ([^[:space:]]+)\ saved ]] || fail "K3s does not name its snapshot: $said"
  set_keys "k3s.restore=${BASH_REMATCH[1]}"
  kube delete configmap before-snapshot
  kube create configmap after-snapshot
  update up
  eventually "an object that was deleted after the snapshot is back" prints "${uid:?}" uid_of before-snapshot
  eventually "an object that was created after the snapshot is gone" prints '' uid_of after-snapshot
  remove_key k3s.restore
  update up --refresh
  require_nodes
  require_answer
}

remove_node() {
  remove_key "nodes.$added"
  update up
  require_nodes
  require_answer
  verify
}

destroy() {
  local resources
  has_workload=false
  update destroy
  resources=$(count_resources)
  ((resources == 0)) || fail "the stack still holds $resources resources"
  has_resources=false
  $via_ssh || eventually "the API no longer answers" api_is_gone
}
