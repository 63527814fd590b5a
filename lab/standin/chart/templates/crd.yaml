# A template that outlives the release, as in the real chart. Its schema has the fields that a root app may set.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: applications.argoproj.io
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: argoproj.io
  scope: Namespaced
  names: {kind: Application, plural: applications, singular: application, shortNames: [app, apps]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Sync Status, type: string, jsonPath: .status.sync.status}
        - {name: Repository, type: string, jsonPath: .spec.source.repoURL}
        - {name: Path, type: string, jsonPath: .spec.source.path}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
            spec:
              type: object
              required: [destination, project]
              properties:
                project: {type: string}
                destination:
                  type: object
                  properties: {server: {type: string}, name: {type: string}, namespace: {type: string}}
                source:
                  type: object
                  required: [repoURL]
                  properties:
                    repoURL: {type: string}
                    path: {type: string}
                    targetRevision: {type: string}
                    helm:
                      type: object
                      properties:
                        valueFiles: {type: array, items: {type: string}}
                        valuesObject: {type: object, x-kubernetes-preserve-unknown-fields: true}
                    directory:
                      type: object
                      properties: {include: {type: string}, exclude: {type: string}, recurse: {type: boolean}}
                syncPolicy:
                  type: object
                  properties:
                    syncOptions: {type: array, items: {type: string}}
                    automated:
                      type: object
                      properties: {prune: {type: boolean}, selfHeal: {type: boolean}, allowEmpty: {type: boolean}}
{{- range $kind, $plural := dict "ApplicationSet" "applicationsets" "AppProject" "appprojects" }}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: {{ $plural }}.argoproj.io
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: argoproj.io
  scope: Namespaced
  names: {kind: {{ $kind }}, plural: {{ $plural }}}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, required: [spec], x-kubernetes-preserve-unknown-fields: true}
{{- end }}
