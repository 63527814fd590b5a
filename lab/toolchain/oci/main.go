// Command pulumi-resource-oci serves Oracle's own Terraform provider, a separate program, under the tokens of pulumi-oci.
//
// The official plugin links the provider in. This one reaches it through Terraform's protocol, for which Pulumi's
// bridge keeps an internal package: hence the module's path.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/pulumi/pulumi-terraform-bridge/v3/pkg/pf/proto"
	"github.com/pulumi/pulumi-terraform-bridge/v3/pkg/pf/tfbridge"
	"github.com/pulumi/pulumi-terraform-bridge/v3/pkg/tfbridge/info"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/provider"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
)

// version is the release of the official plugin that the program asks for.
const version = "4.20.0"

var resources = map[string]*info.Resource{
	"oci_core_instance":                             {Tok: instanceType},
	"oci_core_internet_gateway":                     {Tok: "oci:Core/internetGateway:InternetGateway"},
	"oci_core_local_peering_gateway":                {Tok: "oci:Core/localPeeringGateway:LocalPeeringGateway"},
	"oci_core_network_security_group":               {Tok: "oci:Core/networkSecurityGroup:NetworkSecurityGroup"},
	"oci_core_network_security_group_security_rule": {Tok: "oci:Core/networkSecurityGroupSecurityRule:NetworkSecurityGroupSecurityRule"},
	"oci_core_public_ip":                            {Tok: "oci:Core/publicIp:PublicIp"},
	"oci_core_route_table":                          {Tok: "oci:Core/routeTable:RouteTable"},
	"oci_core_security_list":                        {Tok: "oci:Core/securityList:SecurityList"},
	"oci_core_subnet":                               {Tok: "oci:Core/subnet:Subnet"},
	"oci_core_vcn":                                  {Tok: "oci:Core/vcn:Vcn"},
	"oci_core_volume":                               {Tok: "oci:Core/volume:Volume"},
	"oci_core_volume_attachment":                    {Tok: "oci:Core/volumeAttachment:VolumeAttachment"},
	"oci_core_volume_backup_policy_assignment":      {Tok: "oci:Core/volumeBackupPolicyAssignment:VolumeBackupPolicyAssignment"},
	"oci_identity_policy":                           {Tok: "oci:Identity/policy:Policy"},

	"oci_network_load_balancer_backend":               {Tok: "oci:NetworkLoadBalancer/backend:Backend"},
	"oci_network_load_balancer_backend_set":           {Tok: "oci:NetworkLoadBalancer/backendSet:BackendSet"},
	"oci_network_load_balancer_listener":              {Tok: "oci:NetworkLoadBalancer/listener:Listener"},
	"oci_network_load_balancer_network_load_balancer": {Tok: balancerType},
}

const (
	instanceType = "oci:Core/instance:Instance"
	balancerType = "oci:NetworkLoadBalancer/networkLoadBalancer:NetworkLoadBalancer"
)

var dataSources = map[string]*info.DataSource{
	"oci_core_images":                           {Tok: "oci:Core/getImages:getImages"},
	"oci_core_private_ips":                      {Tok: "oci:Core/getPrivateIps:getPrivateIps"},
	"oci_core_public_ip":                        {Tok: "oci:Core/getPublicIp:getPublicIp"},
	"oci_core_route_tables":                     {Tok: "oci:Core/getRouteTables:getRouteTables"},
	"oci_core_subnet":                           {Tok: "oci:Core/getSubnet:getSubnet"},
	"oci_core_volume":                           {Tok: "oci:Core/getVolume:getVolume"},
	"oci_core_volume_attachments":               {Tok: "oci:Core/getVolumeAttachments:getVolumeAttachments"},
	"oci_core_volume_backup_policies":           {Tok: "oci:Core/getVolumeBackupPolicies:getVolumeBackupPolicies"},
	"oci_core_volume_backup_policy_assignments": {Tok: "oci:Core/getVolumeBackupPolicyAssignments:getVolumeBackupPolicyAssignments"},
	"oci_identity_availability_domains":         {Tok: "oci:Identity/getAvailabilityDomains:getAvailabilityDomains"},
}

func main() {
	if err := serve(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func serve(ctx context.Context) error {
	if !strings.HasSuffix(os.Getenv("TF_VAR_domain_name_override"), ".invalid") {
		return errors.New("this plugin runs only inside a lab, where Oracle's addresses lead to the simulator")
	}
	terraform, stop, err := startProvider(ctx)
	if err != nil {
		return err
	}
	defer stop()

	mapping := info.Provider{
		P: proto.New(ctx, terraform), Name: "oci", Version: version, Resources: resources, DataSources: dataSources,
		MetadataInfo: &info.Metadata{},
		// Diffs name nested properties, as the official plugin's do.
		EnableAccuratePFBridgePreview: true,
	}
	return provider.Main("oci", func(engine *provider.HostClient) (pulumirpc.ResourceProviderServer, error) {
		// The schema only feeds code generation, which the lab never asks for.
		bridge, err := tfbridge.NewProviderServer(ctx, engine, mapping, tfbridge.ProviderMetadata{PackageSchema: []byte(`{"name":"oci"}`)})
		return &likeOfficial{ResourceProviderServer: bridge}, err
	})
}
