config:
    keelson:k3s:
        token: canary-the-clusters-own-token
        version: v1.36.5+k3s1
    keelson:nodes:
        master:
            address: 10.0.0.241
            adopt: true
            provider: existing
            publicAddress: 198.51.100.41
            role: server
        worker:
            cpus: 1
            dataDisks:
                minio:
                    backupPolicy: bronze
                    mount: /mnt/minio-data
                    volumeId: ocid1.volume.oc1.ap-seoul-1.aaaaaaaaexample
                own:
                    backupPolicy: gold
                    mount: /mnt/own
                    size: 50GiB
            memory: 6GiB
            role: agent
    keelson:oci:
        accounts:
            main:
                cidr: 10.0.0.0/16
                subnetId: ocid1.subnet.oc1.ap-seoul-1.aaaaaaaaexample
                tenancyId: ocid1.tenancy.oc1..aaaaaaaaexample0214
        adminCidrs:
            - 203.0.113.0/24
        loadBalancers:
            ingress:
                listeners:
                    dns:
                        port: 53
                        protocol: udp
                        targetPort: 30053
                    https:
                        port: 443
                    proxied:
                        port: 8443
                        proxyProtocol: true
                        sources:
                            - 198.18.1.9/32
                        targetPort: 9000
                publicIpId: ocid1.publicip.oc1.ap-seoul-1.aaaaaaaaexample
        ports:
            dns:
                endPort: 30053
                port: 30050
                protocol: udp
                sources:
                    - 203.0.113.0/24
        region: ap-seoul-1
    keelson:ssh:
        user: ubuntu
