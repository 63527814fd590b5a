name: keelson
description: From a stack file to a K3s cluster that Argo CD runs from Git
license: Apache-2.0
# The order of deletes and replacements that keeps a cluster whole is this engine's.
requiredPulumiVersion: ">=3.277.0"
runtime:
  name: go
  options:
    buildTarget: bin/keelson-program
plugins:
  providers:
    - name: keelson-libvirt
      path: providers/libvirt/launcher
    - name: keelson-netbox
      path: providers/netbox/launcher
config:
  # No resource may land wherever ambient credentials point.
  pulumi:disable-default-providers:
    value: [command, keelson-libvirt, keelson-netbox, kubernetes, oci, proxmoxve]
template:
  displayName: Keelson
  description: From a stack file to a K3s cluster that Argo CD runs from Git
  quickstart: Describe your cluster in the stack file, or start from one in examples/. Then run `pulumi up`.
