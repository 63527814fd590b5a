# Two Oracle Cloud tenancies, each within the Always Free allowance. docs/oci.md leads from here to the first `pulumi up`:
# put in your own region, adminCidrs, OCIDs, registry and repository, and add the secrets that your apps start with.
config:
  keelson:k3s:
    version: v1.36.5+k3s1
    registries:
      mirrors:
        docker.io:
          endpoint: [https://registry.example.com]
  keelson:oci:
    region: ap-seoul-1
    adminCidrs: [203.0.113.0/24]
    accounts:
      "0214":
        profile: DEFAULT
        tenancyId: ocid1.tenancy.oc1..aaaaaaaaexample0214
        cidr: 10.0.0.0/16
        group:
          name: Administrators
          id: ocid1.group.oc1..aaaaaaaaexample0214
      "0213":
        profile: SECOND
        tenancyId: ocid1.tenancy.oc1..aaaaaaaaexample0213
        cidr: 10.1.0.0/16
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
  keelson:nodes:
    master:
      role: server
      address: 10.0.0.241
      cpus: 1
      memory: 6GiB
      oci:
        account: "0214"
    worker-a:
      role: agent
      cpus: 1
      memory: 6GiB
      oci:
        account: "0214"
      dataDisks:
        minio:
          size: 50GiB
          mount: /mnt/minio-data
    worker-b:
      role: agent
      count: 2
      cpus: 1
      memory: 6GiB
      oci:
        account: "0213"
      dataDisks:
        minio:
          size: 50GiB
          mount: /mnt/minio-data
  keelson:argocd:
    repo: https://git.example.com/platform/infra.git
    revision: main
    apps:
      root:
        path: bootstrap
    namespaces: [minio, vault]
