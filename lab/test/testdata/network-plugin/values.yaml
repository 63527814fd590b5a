# With an image, there is a Deployment too. Helm does not wait for the DaemonSet, all of whose pods may be unavailable.
operatorImage: ""
# With false, its pods run and bring no network.
configures: true
# Seconds that a node waits for its network.
delay: 0
