package verify

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/keelson/keelson/cmd/keelson/internal/checklist"
	"github.com/keelson/keelson/cmd/keelson/internal/kubeconfigfile"
)

// getter returns the body of a GET to the Kubernetes API.
type getter func(path string) ([]byte, error)

// apiView is what was read from the Kubernetes API. The maps are nil if it could not be reached.
type apiView struct {
	// directErr is why the stack's kubeconfig does not work from the operator's machine.
	directErr error
	// viaServer is the server whose kubectl was used over SSH instead.
	viaServer string

	nodes map[string]kubeNode
	// secrets is by NAMESPACE/NAME.
	secrets  map[string]fetched[kubeSecret]
	apps     map[string]fetched[application]
	deployed deployedView
}

// fetched is the result of reading one object. The object is nil if it does not exist, or if err is set.
type fetched[T any] struct {
	object *T
	err    error
}

var errBehindBastion = errors.New("the API is behind a bastion")

const apiTimeout = 30 * time.Second

// directGetter reaches the API from the operator's machine.
func directGetter(ctx context.Context, kubeconfig string) (getter, error) {
	admin, err := kubeconfigfile.Parse(kubeconfig)
	if err != nil {
		return nil, err
	}
	config, err := clientcmd.NewDefaultClientConfig(*admin.Config(), nil).ClientConfig()
	if err != nil {
		return nil, err
	}
	config.Timeout = apiTimeout
	config.QPS = -1 // Requests go one at a time, and need no rate limit.
	config.WarningHandler = rest.NoWarnings{}
	config.NegotiatedSerializer = serializer.NewCodecFactory(runtime.NewScheme()).WithoutConversion()
	client, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		return nil, err
	}
	return func(path string) ([]byte, error) {
		// Without retries, an API that hangs up is reported at once.
		return client.Get().RequestURI(path).MaxRetries(0).DoRaw(ctx)
	}, nil
}

// sshGetter runs kubectl on a server.
func sshGetter(run runner, server string) getter {
	return func(path string) ([]byte, error) {
		printed, err := run(server, call("/usr/local/bin/k3s", "kubectl", "--kubeconfig", "/etc/rancher/k3s/k3s.yaml",
			"--request-timeout", apiTimeout.String(), "get", "--raw", path))
		return []byte(printed), err
	}
}

func list[T any](get getter, path string) ([]T, error) {
	body, err := get(path)
	if err != nil {
		return nil, err
	}
	var answer struct{ Items []T }
	if json.Unmarshal(body, &answer) != nil {
		return nil, errors.New("the answer is not a Kubernetes list")
	}
	return answer.Items, nil
}

// fetch lists by name instead of getting the object. A missing object is then an empty list, and not an error
// that would have to be recognised in kubectl's output.
func fetch[T any](get getter, collection, name string) fetched[T] {
	items, err := list[T](get, collection+"?fieldSelector="+url.QueryEscape("metadata.name="+name))
	if len(items) == 0 {
		return fetched[T]{err: err}
	}
	return fetched[T]{object: &items[0]}
}

// readAPI falls back to a server's own kubectl, so that a closed port or an expired kubeconfig hides no other fault.
func (o *observations) readAPI(ctx context.Context, run runner) {
	get, err := directGetter(ctx, o.out.Kubeconfig)
	if o.apiIsBehindBastion() {
		err = errBehindBastion
	}
	if err == nil {
		err = o.readObjects(get)
	}
	o.api.directErr = err
	if err == nil {
		return
	}
	for _, name := range o.reachedServers() {
		err := o.readObjects(sshGetter(run, name))
		if err == nil {
			o.api.viaServer = name
			return
		}
	}
}

// apiIsBehindBastion reports whether the kubeconfig's address is not expected to be reachable from the operator's machine.
func (o *observations) apiIsBehindBastion() bool {
	lead := o.out.Nodes[o.out.LeadServer]
	hasPrivateAddress := lead.PublicIP == "" || o.out.VIP != ""
	hasOtherRoute := o.cfg.K3s.ProxyURL != "" || o.cfg.K3s.APIHost != ""
	return lead.Bastion != nil && hasPrivateAddress && !hasOtherRoute
}

func (o *observations) readObjects(get getter) error {
	nodes, err := list[kubeNode](get, "/api/v1/nodes")
	if err != nil {
		return err
	}
	o.api.nodes = map[string]kubeNode{}
	for _, node := range nodes {
		o.api.nodes[node.Metadata.Name] = node
	}
	o.api.secrets, o.api.apps = map[string]fetched[kubeSecret]{}, map[string]fetched[application]{}
	for object := range o.wantedSecrets() {
		namespace, name, _ := strings.Cut(object, "/")
		o.api.secrets[object] = fetch[kubeSecret](get, "/api/v1/namespaces/"+namespace+"/secrets", name)
	}
	if argo := o.out.ArgoCD; argo != nil {
		for _, name := range argo.Apps {
			o.api.apps[name] = fetch[application](get, "/apis/argoproj.io/v1alpha1/namespaces/"+argo.Namespace+"/applications", name)
		}
	}
	o.readDeployed(get)
	return nil
}

const apiIsDown = "the API did not answer"

func (o *observations) checkAPI() checklist.List {
	result, err := checklist.Of("api", o.out.APIURL), o.api.directErr
	_, hasOtherCA := errors.AsType[x509.UnknownAuthorityError](err)
	switch {
	case err == nil:
		result = result.OK("accepts the stack's kubeconfig")
	case hasOtherCA:
		result = result.Fail("stale outputs: the API at this address belongs to another cluster than the stack's kubeconfig",
			"Check where k3s.apiHost points, if it is set. "+o.movedRemedy(o.out.LeadServer))
	case o.api.viaServer == "" && len(o.reachedServers()) == 0:
		result = result.Fail(fmt.Sprintf("no server answers: %v", err), "First restore SSH access to the servers. "+o.apiAccessRemedy())
	case o.api.viaServer == "":
		result = result.Fail(fmt.Sprintf("no server answers: %v", err), "See `journalctl -u k3s` on the servers; etcd needs a majority of them.")
	case errors.Is(err, errBehindBastion):
		result = result.OK("is behind the bastion, and answers on " + o.api.viaServer)
	case apierrors.IsUnauthorized(err) || strings.Contains(err.Error(), "certificate"):
		result = result.Fail(fmt.Sprintf("answers on %s, but not with the stack's kubeconfig: %v", o.api.viaServer, err), renewKubeconfig)
	default:
		result = result.Fail(fmt.Sprintf("answers on %s, but is unreachable from this machine: %v", o.api.viaServer, err), o.apiAccessRemedy())
	}
	return checklist.List{result}
}
