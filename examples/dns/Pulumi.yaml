name: dns
description: DNS records for a Keelson stack's load balancers
runtime: go
config:
  cluster:
    type: string
    description: The Keelson stack, as ORGANIZATION/PROJECT/STACK
  domain:
    type: string
    description: The domain that the records go under
