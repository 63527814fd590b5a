{{- with .Values.operatorImage }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: operator
spec:
  selector:
    matchLabels: {app: operator}
  template:
    metadata:
      labels: {app: operator}
    spec:
      containers:
        - {name: operator, image: {{ quote . }}}
{{- end }}
