package addons

import (
	"fmt"

	"github.com/keelson/keelson/bootstrap/internal/deploy"
)

// isPreexisting reports whether an add-on with ManagedByGit was running before this stack listed it.
//
// It also deals with a preexisting release that the stack is to manage itself. In a restored cluster that release
// is the stack's own, and is taken over. In an adopted cluster it is someone else's, and is refused.
func (in *installer) isPreexisting(name string) (bool, error) {
	addon := in.args.Addons[name]
	_, isMarked := in.target.Previous.Stashes[in.name+"-"+name+deploy.MarkerSuffix]
	isOwnManifest := addon.Chart == nil && !addon.ManagedByGit
	if isMarked || in.isInState(name) || isOwnManifest {
		return false, nil
	}
	inventory, err := in.target.Inventory()
	switch {
	case err != nil:
		return false, err
	case addon.Chart == nil:
		return inventory.HasWorkloadOf(in.objects(name)), nil
	case addon.ManagedByGit:
		return inventory.HasRelease(in.release(name)), nil
	case !inventory.HasRecord(in.release(name)):
		return false, nil
	case in.args.Cluster.IsRestored:
		return false, in.target.ForgetRelease(in.release(name))
	}
	release := in.release(name)
	return false, fmt.Errorf("the add-on %s is installed already, and its values would be lost; set managedByGit: true to leave it as it is, "+
		"or give it the values of `helm -n %s get values %s` and run `kubectl -n %[2]s delete secret -l owner=helm,name=%[3]s`, which keeps its objects",
		name, release.Namespace, release.Name)
}
