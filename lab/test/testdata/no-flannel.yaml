# K3s's network policy controller is left on, so that the agent does not tell systemd of its start before it has a network.
config:
  keelson:ssh:
    user: admin
  keelson:k3s:
    version: v1.36.5+k3s1
    timeout: 4m
    serverConfig: {flannel-backend: none}
  keelson:nodes:
    server: {role: server, address: 192.168.50.11}
    worker: {role: agent, address: 192.168.50.21}
  keelson:addons:
    network:
      chart: {source: set by the test}
      namespace: network
    # Its custom object comes before its definition.
    widgets:
      namespace: widgets
      after: [network]
      manifest: |
        apiVersion: example.com/v1
        kind: Widget
        metadata: {name: first}
        spec: {size: 1}
        ---
        apiVersion: apiextensions.k8s.io/v1
        kind: CustomResourceDefinition
        metadata: {name: widgets.example.com}
        spec:
          group: example.com
          scope: Cluster
          names: {kind: Widget, plural: widgets}
          versions:
            - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
            - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
        ---
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: settings}
        data: {colour: red}
  keelson:argocd:
    repo: https://git.example.com/platform/infra.git
    apps:
      root:
        path: clusters/home
        namespace: apps
        project: home
        selfHeal: false
        helm: {valueFiles: [home.yaml], values: {replicas: 2}}
      sets:
        manifest: |
          apiVersion: argoproj.io/v1alpha1
          kind: ApplicationSet
          metadata: {name: all}
          spec: {generators: [{list: {elements: []}}]}
