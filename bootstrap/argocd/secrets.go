package argocd

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"

	corev1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/core/v1"
	metav1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/meta/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/internal/deploy"
	"github.com/keelson/keelson/internal/sorted"
)

// Secret is a Kubernetes Secret that the apps need and Git must not hold.
type Secret struct {
	Namespace, Name string
	// Type defaults to Opaque.
	Type   string
	Labels map[string]string
	// Data holds the values themselves, not their base64.
	Data pulumi.StringMap
}

// Repository is the login for a private Git repository: a username and password, or an SSH key.
type Repository struct {
	URL           string
	Username      string
	Password      pulumi.StringInput
	SSHPrivateKey pulumi.StringInput
}

// secret returns the login in the form in which Argo CD looks for it.
func (r Repository) secret(name string) Secret {
	data := pulumi.StringMap{"type": pulumi.String("git"), "url": pulumi.String(r.URL)}
	if r.Password != nil {
		data["username"], data["password"] = pulumi.String(r.Username), r.Password
	}
	if r.SSHPrivateKey != nil {
		data["sshPrivateKey"] = r.SSHPrivateKey
	}
	return Secret{
		Namespace: Namespace,
		Name:      "repository-" + name,
		Labels:    map[string]string{"argocd.argoproj.io/secret-type": "repository"},
		Data:      data,
	}
}

func (in *installer) addNamespaces() error {
	noteCreation, err := in.ctx.RegisterResourceHook(in.name+"-namespace-is-new", func(*pulumi.ResourceHookArgs) error {
		in.namespaceIsNew.Store(true)
		return nil
	}, nil)
	if err != nil {
		return fmt.Errorf("registering a hook: %w", err)
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(append([]string{Namespace}, in.args.Namespaces...)))) {
		// Deleting a namespace would delete every workload and volume claim in it.
		opts := []pulumi.ResourceOption{in.target.Options, pulumi.RetainOnDelete(true)}
		if name == Namespace {
			opts = append(opts, pulumi.ResourceHooks(&pulumi.ResourceHookBinding{BeforeCreate: []*pulumi.ResourceHook{noteCreation}}))
		}
		namespace, err := corev1.NewNamespace(in.ctx, in.name+"-"+name, &corev1.NamespaceArgs{
			Metadata: metav1.ObjectMetaArgs{Name: pulumi.String(name)},
		}, opts...)
		if err != nil {
			return fmt.Errorf("registering the namespace %s: %w", name, err)
		}
		in.namespaces[name] = namespace
		in.prerequisites = append(in.prerequisites, namespace)
	}
	return nil
}

func (in *installer) inNamespace(name string) pulumi.ResourceOption {
	if namespace, created := in.namespaces[name]; created {
		return pulumi.DependsOn([]pulumi.Resource{namespace})
	}
	return pulumi.Composite()
}

func (in *installer) addSecrets() error {
	secrets := slices.Clone(in.args.Secrets)
	for _, name := range sorted.Keys(in.args.Repositories) {
		secrets = append(secrets, in.args.Repositories[name].secret(name))
	}
	for _, secret := range secrets {
		// The name follows the object. Otherwise a rename could create the object under one name and then delete it under the other.
		name := in.name + "-" + secret.Namespace + "/" + secret.Name
		// Not stringData, which the API server does not return, so a refresh could not compare it.
		data := secret.Data.ToStringMapOutput().ApplyT(encodeValues).(pulumi.StringMapOutput)
		stored := in.previous.secrets[name]
		isAsWanted := func() bool {
			wanted, _ := deploy.Await[map[string]string](in.ctx, data)
			return maps.Equal(stored.Data, wanted) && maps.Equal(stored.Metadata.Labels, secret.Labels)
		}
		object, err := corev1.NewSecret(in.ctx, name, &corev1.SecretArgs{
			Metadata: metav1.ObjectMetaArgs{
				Name:        pulumi.String(secret.Name),
				Namespace:   pulumi.String(secret.Namespace),
				Labels:      secret.labels(),
				Annotations: forceAnnotation(stored, isAsWanted),
			},
			Type: pulumi.String(cmp.Or(secret.Type, "Opaque")),
			Data: data,
		}, in.target.Options, in.inNamespace(secret.Namespace), in.deletedWithInstallation())
		if err != nil {
			return fmt.Errorf("registering the secret %s: %w", secret.Name, err)
		}
		in.prerequisites = append(in.prerequisites, object)
	}
	return nil
}

func encodeValues(data map[string]string) map[string]string {
	encoded := make(map[string]string, len(data))
	for key, value := range data {
		encoded[key] = base64.StdEncoding.EncodeToString([]byte(value))
	}
	return encoded
}

// labels returns nil for none: a preview that cannot reach the cluster would show an empty map as a change.
func (s Secret) labels() pulumi.StringMapInput {
	if len(s.Labels) == 0 {
		return nil
	}
	return pulumi.ToStringMap(s.Labels)
}
