image: busybox:1.37
# With false, its pods run and bring no network.
configures: true
# Seconds that a node waits for its network.
delay: 0
