# A pod on each node that answers with the first 28 bytes that it gets, in hex, and CoreDNS behind node ports.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: header}
spec:
  selector:
    matchLabels: {app: header}
  template:
    metadata:
      labels: {app: header}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: echo
          image: busybox:1.37
          command: [nc, -ll, -p, "9000", -e, sh, -c, 'echo "$(head -c 28 | od -An -v -tx1 | tr -d " \n")"; timeout 1 cat >/dev/null']
          ports: [{containerPort: 9000, hostPort: 9000}]
---
apiVersion: v1
kind: Service
metadata: {name: public-dns, namespace: kube-system}
spec:
  type: NodePort
  selector: {k8s-app: kube-dns}
  ports:
    - {name: udp, protocol: UDP, port: 53, nodePort: 30053}
    - {name: tcp, protocol: TCP, port: 53, nodePort: 30053}
    - {name: second, protocol: UDP, port: 54, targetPort: 53, nodePort: 30054}
