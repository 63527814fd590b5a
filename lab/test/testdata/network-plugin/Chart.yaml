apiVersion: v2
name: network-plugin
version: 1.0.0
description: Gives each node a bridge for its pods, with the lab's own CNI programs. It sets no routes between nodes.
