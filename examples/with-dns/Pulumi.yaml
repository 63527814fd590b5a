name: with-dns
description: A Keelson stack file and its DNS records, in one project
requiredPulumiVersion: ">=3.277.0"
runtime: go
plugins:
  providers:
    - name: keelson-libvirt
      path: plugins
    - name: keelson-netbox
      path: plugins
config:
  pulumi:disable-default-providers:
    value: [command, keelson-libvirt, keelson-netbox, kubernetes, oci, proxmoxve]
