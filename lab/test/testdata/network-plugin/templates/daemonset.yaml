apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: network-plugin
spec:
  selector:
    matchLabels: {app: network-plugin}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 100%}
  template:
    metadata:
      labels: {app: network-plugin}
    spec:
      hostNetwork: true
      terminationGracePeriodSeconds: 1
      tolerations: [{operator: Exists}]
      volumes:
        - {name: programs, hostPath: {path: /opt/containerd}}
        - {name: bin, hostPath: {path: /opt/cni/bin, type: DirectoryOrCreate}}
        - {name: conf, hostPath: {path: /etc/cni/net.d, type: DirectoryOrCreate}}
      containers:
        - name: plugin
          image: busybox:1.37
          env:
            - {name: ADDRESS, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}
          volumeMounts:
            - {name: programs, mountPath: /programs, readOnly: true}
            - {name: bin, mountPath: /cni-bin}
            - {name: conf, mountPath: /conf}
          command:
            - sh
            - -ec
            - |
              {{- if .Values.configures }}
              sleep {{ .Values.delay }}
              for program in bridge host-local loopback; do
                [ -x /cni-bin/$program ] || cp /programs/$program /cni-bin/
              done
              echo '{"name": "pods", "cniVersion": "1.0.0", "plugins": [{"type": "bridge", "bridge": "cni0", "isDefaultGateway": true,
                "ipMasq": true, "ipam": {"type": "host-local", "subnet": "10.42.'"${ADDRESS##*.}"'.0/24"}}]}' >/conf/10-pods.conflist
              {{- else }}
              rm -f /conf/10-pods.conflist
              {{- end }}
              exec sleep 1000000
