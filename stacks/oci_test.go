package stacks

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/internal/mocks"
)

const (
	tenancy0214 = "ocid1.tenancy.oc1..aaaaaaaaexample0214"
	tenancy0213 = "ocid1.tenancy.oc1..aaaaaaaaexample0213"
)

// oracle is the production stack file in a mock Oracle Cloud. Its methods name resources as "Kind name".
type oracle struct {
	*mocks.World
	t *testing.T
}

// newOracle takes edits to the file's text, as pairs of old and new.
func newOracle(t *testing.T, edits ...string) oracle {
	t.Helper()
	content, err := os.ReadFile("../Pulumi.prod.yaml")
	require.NoError(t, err)
	text := string(content)
	for edit := range slices.Chunk(edits, 2) {
		require.Contains(t, text, edit[0])
		text = strings.ReplaceAll(text, edit[0], edit[1])
	}
	world := worldOfText(t, text)
	world.Outputs = func(args pulumi.MockResourceArgs) map[string]any {
		return map[string]any{"privateIp": "private-" + args.Name, "publicIp": "public-" + args.Name, "ipAddress": "reserved-" + args.Name}
	}
	world.Invoke = func(args pulumi.MockCallArgs) (map[string]any, error) {
		if strings.HasSuffix(args.Token, "getImages") {
			return map[string]any{"images": []any{
				map[string]any{"id": "custom", "displayName": "Canonical-Ubuntu-24.04-my-backup"},
				map[string]any{"id": "minimal", "displayName": "Canonical-Ubuntu-24.04-Minimal-aarch64-2026.03.31-0"},
				map[string]any{"id": "newest-for-" + args.Args["shape"].StringValue(), "displayName": "Canonical-Ubuntu-24.04-aarch64-2026.03.31-0"},
				map[string]any{"id": "older", "displayName": "Canonical-Ubuntu-24.04-aarch64-2026.01.29-0"},
			}}, nil
		}
		tenancy := args.Args["compartmentId"].StringValue()
		prefix := tenancy[len(tenancy)-4:]
		return map[string]any{"availabilityDomains": []any{map[string]any{"name": prefix + ":R-AD-2"}, map[string]any{"name": prefix + ":R-AD-1"}}}, nil
	}
	return oracle{world, t}
}

func runOracle(t *testing.T, edits ...string) oracle {
	t.Helper()
	o := newOracle(t, edits...)
	require.NoError(t, o.Run(Run))
	return o
}

func shortName(typeAndName string) string {
	return typeAndName[strings.LastIndex(typeAndName, ":")+1:]
}

func (o oracle) key(name string) string {
	o.t.Helper()
	i := slices.IndexFunc(o.Names(), func(full string) bool { return shortName(full) == name })
	require.GreaterOrEqual(o.t, i, 0, "%s is not registered", name)
	return o.Names()[i]
}

func (o oracle) resource(name string) pulumi.MockResourceArgs { return o.Resources[o.key(name)] }

func (o oracle) input(name, path string) any { return o.Input(o.key(name), path) }

func (o oracle) hasInput(name, path string) bool { return o.HasInput(o.key(name), path) }

func (o oracle) named(kind string) (names []string) {
	for _, full := range o.Names() {
		if name, ok := strings.CutPrefix(shortName(full), kind+" "); ok {
			names = append(names, name)
		}
	}
	return names
}

// waitsFor lists all that must be done before a resource.
func (o oracle) waitsFor(name string) []string {
	found := []string{name}
	for i := 0; i < len(found); i++ {
		for _, urn := range o.resource(found[i]).RegisterRPC.GetDependencies() {
			parts := strings.Split(urn, "::")
			if other := shortName(parts[2]) + " " + parts[3]; !slices.Contains(found, other) {
				found = append(found, other)
			}
		}
	}
	return found[1:]
}

func (o oracle) ingress(account string) (rules []string) {
	for _, rule := range o.input("SecurityList oci-"+account, "ingressSecurityRules").([]any) {
		rule := rule.(map[string]any)
		text := fmt.Sprint(rule["source"], " ", rule["protocol"])
		for _, key := range []string{"tcpOptions", "udpOptions", "icmpOptions"} {
			if options, ok := rule[key]; ok {
				encoded, _ := json.Marshal(options)
				text += " " + string(encoded)
			}
		}
		rules = append(rules, text)
	}
	return rules
}

const (
	secondAccount = `      "0213":
        profile: SECOND
        tenancyId: ` + tenancy0213 + `
        cidr: 10.1.0.0/16
`
	peeringGroup = `        group:
          name: Administrators
          id: ocid1.group.oc1..aaaaaaaaexample0214
`
)

func TestOCIResourceNames(t *testing.T) {
	var names []string
	for _, full := range runOracle(t).Names() {
		if strings.Contains(full, "oci:") || strings.Contains(full, ":oci ") {
			names = append(names, shortName(full))
		}
	}
	expected := []string{"Fleet oci", "Instance oci-master"}
	for account, balancer := range map[string]string{"oci-0214": "oci-0214.ingress", "oci-0213": "oci-0213.teleport"} {
		for _, kind := range []string{"oci", "Vcn", "Subnet", "InternetGateway", "LocalPeeringGateway", "RouteTable", "SecurityList", "Policy"} {
			expected = append(expected, kind+" "+account)
		}
		expected = append(expected, "PublicIp "+balancer, "NetworkLoadBalancer "+balancer, "NetworkSecurityGroup "+balancer,
			"NetworkSecurityGroupSecurityRule "+balancer+".443", "BackendSet "+balancer+".443", "Listener "+balancer+".443")
	}
	for _, worker := range []string{"worker-a", "worker-b-1", "worker-b-2"} {
		expected = append(expected, "Instance oci-"+worker, "Volume oci-"+worker+".minio", "VolumeAttachment oci-"+worker+".minio",
			"Backend oci-0214.ingress.443."+worker, "Backend oci-0213.teleport.443."+worker)
	}
	assert.ElementsMatch(t, expected, names)
}

func TestOCIResourcesLandInTheirOwnTenancy(t *testing.T) {
	const compartment = "ocid1.compartment.oc1..k3s"
	o := runOracle(t, "profile: SECOND", "profile: SECOND\n        compartmentId: "+compartment)
	assert.Equal(t, map[string]any{"auth": "ApiKey", "region": "ap-seoul-1", "tenancyOcid": tenancy0213, "configFileProfile": "SECOND"},
		mocks.Plain(o.resource("oci oci-0213").Inputs))
	assert.Equal(t, "4.20.0", o.resource("oci oci-0213").RegisterRPC.GetVersion())

	for _, full := range o.Names() {
		if !strings.HasPrefix(full, "oci:") {
			continue
		}
		account, place := "0214", tenancy0214
		if name := o.Resources[full].Name; strings.HasPrefix(name, "oci-0213") || strings.HasPrefix(name, "oci-worker-b") {
			account, place = "0213", compartment
		}
		assert.Contains(t, o.Resources[full].Provider, "pulumi:providers:oci::oci-"+account+"::", full)
		if o.HasInput(full, "compartmentId") && !strings.Contains(full, "Policy") {
			assert.Equal(t, place, o.Input(full, "compartmentId"), full)
		}
	}
	assert.Equal(t, tenancy0213, o.input("Policy oci-0213", "compartmentId"))
	assert.Equal(t, "Admit group RequestorGroup of tenancy Requestor to manage local-peering-to in compartment id "+compartment,
		o.input("Policy oci-0213", "statements[2]"))
}

func TestOCIInlineKeyIsSecretAndReadsNoProfile(t *testing.T) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	text := string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))
	provider := runOracle(t, "profile: SECOND", fmt.Sprintf("apiKey: {userId: ocid1.user.oc1..ci, privateKey: %q}", text)).resource("oci oci-0213")

	assert.True(t, provider.Inputs["privateKey"].IsSecret())
	inputs := mocks.Plain(provider.Inputs)
	assert.Regexp(t, `^([0-9a-f]{2}:){15}[0-9a-f]{2}$`, inputs["fingerprint"])
	delete(inputs, "fingerprint")
	assert.Equal(t, map[string]any{"auth": "ApiKey", "region": "ap-seoul-1", "tenancyOcid": tenancy0213, "userOcid": "ocid1.user.oc1..ci", "privateKey": text}, inputs)
}

func TestOCIFailedLoginNamesItsCauseAndCreatesNothing(t *testing.T) {
	o := newOracle(t)
	answer := o.Invoke
	o.Invoke = func(args pulumi.MockCallArgs) (map[string]any, error) {
		if strings.Contains(args.Provider, "oci-0214") {
			return nil, errors.New("401-NotAuthenticated")
		}
		return answer(args)
	}
	t.Setenv("TF_HOME_OVERRIDE", t.TempDir())
	assert.ErrorContains(t, o.Run(Run), "cannot log in to account 0214; check that [DEFAULT] in ~/.oci/config gives the user")
	assert.Empty(t, o.named("Vcn"))

	t.Setenv("TF_VAR_user_ocid", "ocid1.user.oc1..stray")
	t.Setenv("OCI_PRIVATE_KEY", "canary")
	err := o.Run(Run)
	require.ErrorContains(t, err, "the environment overrides the profile DEFAULT, so unset TF_VAR_user_ocid and OCI_PRIVATE_KEY")
	assert.NotContains(t, err.Error(), "canary")
}

// The plugin answers a look-up that Oracle refuses with an empty list.
func TestOCIEmptyLookUps(t *testing.T) {
	refused := func(function string) error {
		o := newOracle(t)
		answer := o.Invoke
		o.Invoke = func(args pulumi.MockCallArgs) (map[string]any, error) {
			if strings.HasSuffix(args.Token, function) && args.Args["compartmentId"].StringValue() == tenancy0213 {
				return nil, nil
			}
			return answer(args)
		}
		err := o.Run(Run)
		assert.Empty(t, o.named("Vcn"))
		return err
	}
	assert.ErrorContains(t, refused("getImages"), "that account 0213 has the compartment "+tenancy0213)

	home := t.TempDir()
	t.Setenv("TF_HOME_OVERRIDE", home)
	require.NoError(t, os.Mkdir(home+"/.oci", 0o700))
	const login = "[SECOND]\nuser=me\nfingerprint=12:34\nkey_file=key.pem\n"
	for profile, advice := range map[string]string{
		login + "tenancy=" + tenancy0214: "is for the tenancy " + tenancy0214 + ", not " + tenancy0213,
		login:                            "has no tenancy",
		login + "tenancy=" + tenancy0213: "gives the user, fingerprint, tenancy and key_file of a user of " + tenancy0213,
	} {
		require.NoError(t, os.WriteFile(home+"/.oci/config", []byte(profile), 0o600))
		assert.Regexp(t, `cannot log in to account 0213; .*\[SECOND\] in \S+ `+advice, refused("getAvailabilityDomains"))
	}
}

func TestOCIInstancesRunUnlessOffline(t *testing.T) {
	o := runOracle(t)
	assert.Equal(t, "RUNNING", o.input("Instance oci-worker-a", "state"))

	o.World = o.Next()
	o.Config = newOracle(t, "    worker-a:\n", "    worker-a:\n      offline: true\n").Config
	require.NoError(t, o.Run(Run))
	assert.False(t, o.hasInput("Instance oci-worker-a", "state"))
	assert.Equal(t, "RUNNING", o.input("Instance oci-master", "state"))
}

func TestOCIPeering(t *testing.T) {
	o := runOracle(t)
	assert.Equal(t, []any{
		"Define tenancy Acceptor as " + tenancy0213,
		"Allow group Administrators to manage local-peering-from in tenancy",
		"Endorse group Administrators to manage local-peering-to in tenancy Acceptor",
		"Endorse group Administrators to associate local-peering-gateways in tenancy with local-peering-gateways in tenancy Acceptor",
	}, o.input("Policy oci-0214", "statements"))
	assert.Equal(t, []any{
		"Define tenancy Requestor as " + tenancy0214,
		"Define group RequestorGroup as ocid1.group.oc1..aaaaaaaaexample0214",
		"Admit group RequestorGroup of tenancy Requestor to manage local-peering-to in tenancy",
		"Admit group RequestorGroup of tenancy Requestor to associate local-peering-gateways in tenancy Requestor with local-peering-gateways in tenancy",
	}, o.input("Policy oci-0213", "statements"))

	assert.Contains(t, o.waitsFor("Policy oci-0214"), "Policy oci-0213")
	assert.Subset(t, o.waitsFor("LocalPeeringGateway oci-0214"), []string{"Policy oci-0214", "LocalPeeringGateway oci-0213"})
	assert.False(t, o.hasInput("LocalPeeringGateway oci-0213", "peerId"))
	for account, peer := range map[string][2]string{"oci-0214": {"oci-0213-id", "10.1.0.0/16"}, "oci-0213": {"oci-0214-id", "10.0.0.0/16"}} {
		assert.Equal(t, "0.0.0.0/0", o.input("RouteTable "+account, "routeRules[0].destination"))
		assert.Equal(t, peer[1], o.input("RouteTable "+account, "routeRules[1].destination"))
		assert.Contains(t, o.waitsFor("RouteTable "+account), "LocalPeeringGateway "+account)
		assert.Equal(t, peer[0], o.resource("LocalPeeringGateway "+account).RegisterRPC.GetReplacementTrigger().GetStringValue())
	}
	for _, crossing := range []string{"Command k3s-worker-b-1-preflight", "Backend oci-0213.teleport.443.worker-a"} {
		assert.Subset(t, o.waitsFor(crossing), []string{"LocalPeeringGateway oci-0214", "RouteTable oci-0214", "RouteTable oci-0213"})
	}
}

func TestOCIPeeringVariants(t *testing.T) {
	for name, c := range map[string]struct {
		edits                      []string
		policies, gateways, routes int
	}{
		"one account":    {[]string{secondAccount, "", `account: "0213"`, `account: "0214"`}, 0, 0, 1},
		"one tenancy":    {[]string{tenancy0213, tenancy0214, peeringGroup, ""}, 0, 2, 2},
		"policies exist": {[]string{peeringGroup, "", "    accounts:", "    peering: {policiesExist: true, requestor: '0214'}\n    accounts:"}, 0, 2, 2},
		"disconnected":   {[]string{"    accounts:", "    peering: {disconnected: true}\n    accounts:"}, 2, 0, 1},
	} {
		t.Run(name, func(t *testing.T) {
			o := runOracle(t, c.edits...)
			assert.Len(t, o.named("Policy"), c.policies)
			assert.Len(t, o.named("LocalPeeringGateway"), c.gateways)
			assert.Len(t, o.input("RouteTable oci-0214", "routeRules"), c.routes)
		})
	}
}

func TestOCISecurityList(t *testing.T) {
	o := runOracle(t, "[203.0.113.0/24]", "[203.0.113.0/24, 203.0.113.0/24]", "port: 443\n            targetPort", "port: 10250\n            targetPort")
	for _, account := range []string{"0214", "0213"} {
		assert.ElementsMatch(t, []string{
			`0.0.0.0/0 1 {"code":4,"type":3}`, `0.0.0.0/0 6 {"max":80,"min":80}`, `0.0.0.0/0 6 {"max":443,"min":443}`,
			`203.0.113.0/24 6 {"max":22,"min":22}`, `203.0.113.0/24 6 {"max":6443,"min":6443}`,
			`10.0.0.0/16 all`, `10.0.0.0/16 17 {"max":8472,"min":8472}`, `10.0.0.0/16 17 {"max":51820,"min":51820}`,
			`10.1.0.0/16 all`, `10.1.0.0/16 17 {"max":8472,"min":8472}`, `10.1.0.0/16 17 {"max":51820,"min":51820}`,
			`10.42.0.0/16 all`, `10.43.0.0/16 all`,
		}, o.ingress(account), "a listener's port is opened on its balancer alone")
	}
	assert.EqualValues(t, 10250, o.input("NetworkSecurityGroupSecurityRule oci-0213.teleport.10250", "tcpOptions.destinationPortRange.min"))
}

func TestOCIInstances(t *testing.T) {
	o := runOracle(t, "      count: 2\n", `      count: 2
      members:
        worker-b-2: {generation: 3, oci: {shape: VM.Standard.E5.Flex, availabilityDomain: 2}}
`, "  keelson:argocd:", `    micro: {role: agent, oci: {account: "0214", shape: VM.Standard.E2.1.Micro, image: ocid1.image.oc1.phx.pinned}}
  keelson:argocd:`)
	for path, expected := range map[string]any{
		"availabilityDomain": "0214:R-AD-1", "shape": "VM.Standard.A1.Flex", "shapeConfig": map[string]any{"ocpus": 1.0, "memoryInGbs": 6.0},
		"sourceDetails":               map[string]any{"sourceType": "image", "sourceId": "newest-for-VM.Standard.A1.Flex", "bootVolumeSizeInGbs": "50"},
		"createVnicDetails.privateIp": "10.0.0.241",
	} {
		assert.Equal(t, expected, o.input("Instance oci-master", path), path)
	}
	userData, err := base64.StdEncoding.DecodeString(o.input("Instance oci-master", "metadata.user_data").(string))
	require.NoError(t, err)
	assert.True(t, strings.HasPrefix(string(userData), "#cloud-config\n"))
	assert.YAMLEq(t, "{hostname: master, manage_etc_hosts: localhost, user: {name: keelson}, disable_root: true}", string(userData))
	assert.Equal(t, "newest-for-VM.Standard.E5.Flex", o.input("Instance oci-worker-b-2", "sourceDetails.sourceId"))
	assert.Equal(t, "0213:R-AD-2", o.input("Instance oci-worker-b-2", "availabilityDomain"))
	assert.Equal(t, "0213:R-AD-2", o.input("Volume oci-worker-b-2.minio", "availabilityDomain"))
	assert.Equal(t, "ocid1.image.oc1.phx.pinned", o.input("Instance oci-micro", "sourceDetails.sourceId"))
	assert.False(t, o.hasInput("Instance oci-micro", "shapeConfig"))

	options := o.resource("Instance oci-worker-b-2").RegisterRPC
	assert.ElementsMatch(t, []string{"sourceDetails.sourceId", "metadata"}, options.GetIgnoreChanges())
	assert.True(t, options.GetDeleteBeforeReplace())
	assert.EqualValues(t, 3, options.GetReplacementTrigger().GetNumberValue())

	assert.Contains(t, o.waitsFor("Instance oci-worker-a"), "Volume oci-worker-a.minio")
	assert.Contains(t, o.waitsFor("Command k3s-worker-a-preflight"), "VolumeAttachment oci-worker-a.minio")
	triggers := o.resource("Command k3s-worker-a-preflight").RegisterRPC.GetPropertyDependencies()["triggers"].GetUrns()
	assert.NotContains(t, strings.Join(triggers, " "), "VolumeAttachment", "replacing an attachment must not reinstall the node")
}

func TestOCIRefusesWhatTheRegionLacks(t *testing.T) {
	o := newOracle(t, "      count: 2\n", "      count: 2\n      members: {worker-b-2: {oci: {availabilityDomain: 3}}}\n")
	assert.ErrorContains(t, o.Run(Run), "the machine worker-b-2: there is no availability domain 3, as the region has 2")
	assert.Empty(t, o.named("Vcn"))
}

func TestOCIProtection(t *testing.T) {
	protected := func(o oracle) (names []string) {
		for _, full := range o.Names() {
			if strings.HasPrefix(full, "oci:") && o.Resources[full].RegisterRPC.GetProtect() {
				names = append(names, shortName(full))
			}
		}
		return names
	}
	assert.ElementsMatch(t, []string{
		"Instance oci-master", "PublicIp oci-0214.ingress", "PublicIp oci-0213.teleport",
		"Volume oci-worker-a.minio", "Volume oci-worker-b-1.minio", "Volume oci-worker-b-2.minio",
	}, protected(runOracle(t)))
	assert.Empty(t, protected(runOracle(t, "config:\n", "config:\n  keelson:protect: false\n")))
}
