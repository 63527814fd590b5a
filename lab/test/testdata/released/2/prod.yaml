config:
    keelson:argocd:
        apps:
            root:
                path: bootstrap
        namespaces:
            - minio
            - vault
        repo: https://git.example.com/platform/infra.git
        revision: main
        secrets:
            minio-root-password:
                data:
                    rootPassword: canary-minio
                namespace: minio
            vault-config-secret:
                data:
                    config.hcl: canary-vault
                namespace: vault
    keelson:k3s:
        registries:
            mirrors:
                docker.io:
                    endpoint:
                        - https://registry.example.com
        version: v1.36.5+k3s1
    keelson:nodes:
        master:
            address: 10.0.0.241
            cpus: 1
            memory: 6GiB
            oci:
                account: "0214"
            role: server
        worker-a:
            cpus: 1
            dataDisks:
                minio:
                    mount: /mnt/minio-data
                    size: 50GiB
            memory: 6GiB
            oci:
                account: "0214"
            role: agent
        worker-b:
            count: 2
            cpus: 1
            dataDisks:
                minio:
                    mount: /mnt/minio-data
                    size: 50GiB
            memory: 6GiB
            oci:
                account: "0213"
            role: agent
    keelson:oci:
        accounts:
            "0213":
                cidr: 10.1.0.0/16
                profile: SECOND
                tenancyId: ocid1.tenancy.oc1..aaaaaaaaexample0213
            "0214":
                cidr: 10.0.0.0/16
                group:
                    id: ocid1.group.oc1..aaaaaaaaexample0214
                    name: Administrators
                profile: DEFAULT
                tenancyId: ocid1.tenancy.oc1..aaaaaaaaexample0214
        adminCidrs:
            - 203.0.113.0/24
        loadBalancers:
            ingress:
                account: "0214"
                listeners:
                    https:
                        port: 443
            teleport:
                account: "0213"
                listeners:
                    https:
                        port: 443
                        targetPort: 30443
        region: ap-seoul-1
