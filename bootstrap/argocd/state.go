package argocd

import (
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/internal/deploy"
)

// previousState holds the installation's Applications and Secrets, by resource name.
// It is zero where the namespace is new, and so nothing can be in it.
type previousState struct {
	apps, secrets map[string]*storedObject
}

// storedObject is a Secret or an Application as it was last written or refreshed.
type storedObject struct {
	Metadata struct{ Annotations, Labels map[string]string }
	Spec     applicationSpec
	Data     map[string]string
}

// readState waits for Argo CD's namespace. The engine cannot read an empty stack, and a stack that already had the namespace is not empty.
func (in *installer) readState() error {
	id, _ := deploy.Await[pulumi.ID](in.ctx, in.namespaces[Namespace].ID())
	if id == "" || in.namespaceIsNew.Load() {
		return nil
	}
	if err := in.target.ReadState(installationType); err != nil {
		return err
	}
	in.previous = previousState{apps: map[string]*storedObject{}, secrets: map[string]*storedObject{}}
	for _, object := range in.target.Previous.Objects {
		name, stored := object.URN.Name(), &storedObject{}
		token := object.URN.Type()
		switch {
		// Any app counts as a sign that the release was ready, so those of other installations must stay out.
		case token == "kubernetes:argoproj.io/v1alpha1:Application" && name == in.name+"-"+object.Name():
			in.previous.apps[name] = stored
		case token == "kubernetes:core/v1:Secret":
			in.previous.secrets[name] = stored
		default:
			continue
		}
		if err := deploy.Decode(object.Object, stored); err != nil {
			return fmt.Errorf("reading %s from the stack's state: %w", name, err)
		}
	}
	return nil
}
