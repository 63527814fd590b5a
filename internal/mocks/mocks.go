// Package mocks runs a Pulumi program without an engine, and records what it registers. It is for tests.
package mocks

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// World answers for all providers. Its zero value echoes inputs, and lets SSH steps succeed.
type World struct {
	// Config holds the stack's values, as config.Source does.
	Config map[string]string
	// Preview leaves IDs and the results of SSH steps unknown.
	Preview bool
	// Failing names a resource that cannot be made.
	Failing string
	// LastOutputs are those of the stack's last `up`.
	LastOutputs map[string]any
	// Outputs adds to a resource's inputs, and Invoke answers a function. Both are optional.
	Outputs func(pulumi.MockResourceArgs) map[string]any
	Invoke  func(pulumi.MockCallArgs) (map[string]any, error)
	// Reports adds to what an SSH step prints when it runs. It is optional.
	Reports func(name, host, stdin string) string

	lock sync.Mutex
	// Resources holds what was registered, by "TYPE NAME".
	Resources map[string]pulumi.MockResourceArgs
	// Changed names the resources that were created, replaced or updated, and Dialled the SSH steps among them that ran.
	Changed, Dialled []string

	before, after map[string]stored
	runs          int
	failed        bool
}

// Run runs a program as the stack "test".
func (w *World) Run(program pulumi.RunFunc) error {
	w.Resources = map[string]pulumi.MockResourceArgs{}
	w.after, w.Changed, w.Dialled = nil, nil, nil
	err := pulumi.RunErr(program, pulumi.WithMocks("keelson", "test", w), func(info *pulumi.RunInfo) {
		info.Config, info.DryRun = w.Config, w.Preview
	})
	w.failed = err != nil
	return err
}

// Names lists the resources as "TYPE NAME", sorted.
func (w *World) Names() []string { return slices.Sorted(maps.Keys(w.Resources)) }

// Input returns a resource's input at a path such as "connection.host", with secrets unwrapped; nil if there is none.
func (w *World) Input(name, path string) any {
	steps, _ := resource.ParsePropertyPath(path)
	value, _ := steps.Get(resource.NewProperty(resource.NewPropertyMapFromMap(Plain(w.Resources[name].Inputs))))
	return value.Mappable()
}

// Plain returns properties with their secrets unwrapped.
func Plain(properties resource.PropertyMap) map[string]any {
	var unwrap func(resource.PropertyValue) (any, bool)
	unwrap = func(value resource.PropertyValue) (any, bool) {
		if !value.IsSecret() {
			return nil, false
		}
		return value.SecretValue().Element.MapRepl(nil, unwrap), true
	}
	return properties.MapRepl(nil, unwrap)
}

// Kubeconfig is what the mock's servers hand out.
var Kubeconfig = `{clusters: [{name: default, cluster: {server: "https://127.0.0.1:6443"}}], ` +
	`users: [{name: default, user: {client-key-data: mock-admin-key, client-certificate-data: ` + clientCertificate() + `}}]}`

// KubeconfigExpires is when that kubeconfig's certificate ends.
var KubeconfigExpires = time.Date(2100, time.January, 1, 0, 0, 0, 0, time.UTC)

func clientCertificate() string {
	key, template := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), &x509.Certificate{NotAfter: KubeconfigExpires}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		panic(err)
	}
	return base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}))
}

// Results is what the SSH step of that name prints: all that any step reports.
func Results(name string) string {
	return strings.Join([]string{
		"keelson:host-key=ssh-ed25519 key-of-" + name, "keelson:machine=" + name, "keelson:ca-hash=cafe",
		"keelson:kubeconfig=" + base64.StdEncoding.EncodeToString([]byte(Kubeconfig)),
	}, "\n")
}

// NewResource implements pulumi.MockResourceMonitor.
func (w *World) NewResource(args pulumi.MockResourceArgs) (string, resource.PropertyMap, error) {
	w.lock.Lock()
	defer w.lock.Unlock()
	w.Resources[args.TypeToken+" "+args.Name] = args
	next, isNew, changes := w.diff(args)
	dials := changes && args.TypeToken == commandType && next.inputs.HasValue("create")
	if changes {
		w.Changed = append(w.Changed, args.Name)
	}
	if dials {
		w.Dialled = append(w.Dialled, args.Name)
	}
	if args.Name == w.Failing {
		return "", nil, errors.New(args.Name + " has failed")
	}
	outputs := next.inputs.Copy()
	switch {
	case args.TypeToken == "pulumi:pulumi:StackReference":
		outputs["outputs"] = w.readOutputs()["outputs"]
	case w.Preview && isNew:
		next.id = ""
	case args.TypeToken == stashType && isNew:
		outputs["output"] = outputs["input"]
	case args.TypeToken == stashType:
		outputs["output"] = next.outputs["output"]
	case dials:
		outputs["stdout"] = resource.NewProperty(fmt.Sprint(Results(args.Name), "\nkeelson:run=", w.runs, "\n", w.report(args)))
		if slices.Contains(args.RegisterRPC.GetAdditionalSecretOutputs(), "stdout") {
			outputs["stdout"] = resource.MakeSecret(outputs["stdout"])
		}
	case args.TypeToken == commandType && isNew:
		outputs["stdout"] = resource.NewProperty("")
	case args.TypeToken == commandType:
		outputs["stdout"] = next.outputs["stdout"]
	}
	if w.Outputs != nil {
		maps.Copy(outputs, resource.NewPropertyMapFromMap(w.Outputs(args)))
	}
	next.outputs = outputs
	if w.after == nil {
		w.after = map[string]stored{}
	}
	w.after[args.TypeToken+" "+args.Name] = next
	return next.id, outputs, nil
}

func (w *World) report(args pulumi.MockResourceArgs) string {
	if w.Reports == nil {
		return ""
	}
	inputs := Plain(args.Inputs)
	host, _ := inputs["connection"].(map[string]any)["host"].(string)
	stdin, _ := inputs["stdin"].(string)
	return w.Reports(args.Name, host, stdin)
}

// Call implements pulumi.MockResourceMonitor.
func (w *World) Call(args pulumi.MockCallArgs) (resource.PropertyMap, error) {
	switch args.Token {
	case "pulumi:pulumi:readStackResourceOutputs":
		return w.readState(), nil
	case "pulumi:pulumi:readStackOutputs":
		return w.readOutputs(), nil
	}
	if w.Invoke == nil {
		return nil, nil
	}
	result, err := w.Invoke(args)
	return resource.NewPropertyMapFromMap(result), err
}

func (w *World) readOutputs() resource.PropertyMap {
	return resource.PropertyMap{"outputs": resource.NewProperty(resource.NewPropertyMapFromMap(w.LastOutputs))}
}
