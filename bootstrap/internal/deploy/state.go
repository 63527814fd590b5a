package deploy

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/urn"

	"github.com/keelson/keelson/internal/manifest"
	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/internal/stackstate"
)

// State is what Pulumi's state holds of a component. Unlike a stack's outputs, it shows only what has really been done.
type State struct {
	// Releases and Stashes are by resource name. Stashes holds each stash's input.
	Releases map[string]*StoredRelease
	Stashes  map[string]string
	Objects  []StoredObject
}

// StoredRelease holds the outputs of a Helm release.
type StoredRelease struct {
	Name, Namespace string
	Values          map[string]any
	ResetValues     bool
	Status          struct{ Status string }
	// ResourceNames lists its objects under KIND.GROUP/APIVERSION, each as NAMESPACE/NAME or as NAME.
	ResourceNames map[string][]string
}

// StoredObject is an object as it was last written or refreshed.
type StoredObject struct {
	manifest.Object
	URN urn.URN
}

// ReadState fills Previous with the children of the component, which has that type. The stack must not be empty.
func (t *Target) ReadState(componentType string) error {
	resources, err := stackstate.Read[map[string]any](t.ctx)
	if err != nil {
		return err
	}
	t.Previous = State{Releases: map[string]*StoredRelease{}, Stashes: map[string]string{}}
	for _, resource := range sorted.Keys(resources) {
		_, token, _ := strings.Cut(string(resource.QualifiedType()), componentType+"$")
		if name := resource.Name(); name != t.name && !strings.HasPrefix(name, t.name+"-") {
			continue
		}
		if err := t.Previous.add(token, resource, resources[resource]); err != nil {
			return fmt.Errorf("reading %s from the stack's state: %w", resource.Name(), err)
		}
	}
	return nil
}

func (s *State) add(token string, resource urn.URN, outputs manifest.Object) error {
	switch {
	case token == "kubernetes:helm.sh/v3:Release":
		release := &StoredRelease{}
		s.Releases[resource.Name()] = release
		return Decode(outputs, release)
	case token == "pulumi:index:Stash":
		s.Stashes[resource.Name()] = outputs.Text("input")
	case strings.HasPrefix(token, "kubernetes:"):
		s.Objects = append(s.Objects, StoredObject{outputs, resource})
	}
	return nil
}

// Decode fills a struct from a resource's outputs.
func Decode(outputs map[string]any, target any) error {
	text, err := json.Marshal(outputs)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, target)
}
