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

// World stands in for the engine and all providers. With its zero value, outputs equal inputs and SSH steps succeed.
type World struct {
	// Config holds the stack's values, as config.Source does.
	Config map[string]string
	// Preview leaves IDs and the results of SSH steps unknown.
	Preview bool
	// Failing names a resource whose registration fails.
	Failing string
	// LastOutputs are those of the stack's last `up`.
	LastOutputs map[string]any
	// Outputs adds to a resource's inputs, and Invoke answers a function. Both are optional.
	Outputs func(pulumi.MockResourceArgs) map[string]any
	Invoke  func(pulumi.MockCallArgs) (map[string]any, error)
	// Reports adds to what an SSH step prints when it runs. It is optional. Results that the script cannot print are dropped.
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

// Input returns a resource's input at a path such as "connection.host", with secrets unwrapped.
// It panics if there is none, so that a misspelt name or path fails the test. HasInput tests for absence.
func (w *World) Input(name, path string) any {
	value, found := w.lookUp(name, parsePath(path))
	if !found {
		panic(fmt.Sprintf("mocks: %s has no input %q; its inputs are %v", name, path, w.Resources[name].Inputs.StableKeys()))
	}
	return value.Mappable()
}

// HasInput reports whether a resource has an input. Only the last key of the path may be missing: for any other, it panics.
// That key could still be misspelt, so a test of its absence should also show a case in which it is there.
func (w *World) HasInput(name, path string) bool {
	keys := parsePath(path)
	if _, hasParent := w.lookUp(name, keys[:len(keys)-1]); !hasParent {
		panic(fmt.Sprintf("mocks: %s lacks more of %q than its last key", name, path))
	}
	_, found := w.lookUp(name, keys)
	return found
}

func parsePath(path string) resource.PropertyPath {
	keys, err := resource.ParsePropertyPath(path)
	if err != nil || len(keys) == 0 {
		panic(fmt.Sprintf("mocks: %q is not a property path", path))
	}
	return keys
}

func (w *World) lookUp(name string, path resource.PropertyPath) (resource.PropertyValue, bool) {
	registered, ok := w.Resources[name]
	if !ok {
		panic(fmt.Sprintf("mocks: there is no resource %q among:\n%s", name, strings.Join(w.Names(), "\n")))
	}
	return path.Get(resource.NewProperty(resource.NewPropertyMapFromMap(Plain(registered.Inputs))))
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

// Kubeconfig is the one that the mock's servers report.
var Kubeconfig = `{clusters: [{name: default, cluster: {server: "https://127.0.0.1:6443"}}], ` +
	`users: [{name: default, user: {client-key-data: mock-admin-key, client-certificate-data: ` + clientCertificate() + `}}]}`

// KubeconfigExpires is when that kubeconfig's certificate expires.
var KubeconfigExpires = time.Date(2100, time.January, 1, 0, 0, 0, 0, time.UTC)

func clientCertificate() string {
	key, template := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), &x509.Certificate{NotAfter: KubeconfigExpires}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		panic(err)
	}
	return base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}))
}

// Results returns what a healthy host reports, over all steps. A World gives each step only the lines that its script can print.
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
		stdout, err := w.stdout(args)
		if err != nil {
			return "", nil, fmt.Errorf("%s cannot run: %w", args.Name, err)
		}
		outputs["stdout"] = resource.NewProperty(stdout)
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

// stdout returns what an SSH step prints when it runs.
func (w *World) stdout(args pulumi.MockResourceArgs) (string, error) {
	inputs := Plain(args.Inputs)
	host, _ := inputs["connection"].(map[string]any)["host"].(string)
	command, _ := inputs["create"].(string)
	stdin, isKnown := inputs["stdin"].(string)
	if !isKnown {
		return "", nil // In a preview, the script may wait for values.
	}
	results := fmt.Sprint(Results(args.Name), "\nkeelson:run=", w.runs, "\n")
	if w.Reports != nil {
		results += w.Reports(args.Name, host, stdin)
	}
	return printable(results, command, stdin)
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
