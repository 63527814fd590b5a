name: own-program
description: Keelson's components in a Pulumi program of your own
runtime: go
plugins:
  providers:
    - name: keelson-libvirt
      path: plugins
