package verify

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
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

// apiView is what the Kubernetes API says. The maps are nil where it could not be asked.
type apiView struct {
	// directErr is why the stack's kubeconfig does not work from here.
	directErr error
	// through is the server that was asked over SSH instead.
	through string

	nodes map[string]kubeNode
	// secrets is by NAMESPACE/NAME.
	secrets  map[string]fetched[kubeSecret]
	apps     map[string]fetched[application]
	deployed deployedView
}

// fetched is one object: nil if there is none, or if it could not be read.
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

// fetch lists by name, which tells a missing object from a failure whichever way the API is asked.
func fetch[T any](get getter, collection, name string) fetched[T] {
	items, err := list[T](get, collection+"?fieldSelector="+url.QueryEscape("metadata.name="+name))
	if len(items) == 0 {
		return fetched[T]{err: err}
	}
	return fetched[T]{object: &items[0]}
}

// askAPI falls back on a server's own kubectl, so that a closed port or an expired kubeconfig hides no other fault.
func (s *survey) askAPI(ctx context.Context, run runner) {
	get, err := directGetter(ctx, s.out.Kubeconfig)
	if lead := s.out.Nodes[s.out.LeadServer]; lead.Bastion != nil && (lead.PublicIP == "" || s.out.VIP != "") && s.cfg.K3s.ProxyURL+s.cfg.K3s.APIHost == "" {
		err = errBehindBastion
	}
	if err == nil {
		err = s.readObjects(get)
	}
	if s.api.directErr = err; err == nil {
		return
	}
	for _, name := range slices.DeleteFunc(s.reached(), func(name string) bool { return !s.isServer(name) }) {
		if s.readObjects(sshGetter(run, name)) == nil {
			s.api.through = name
			return
		}
	}
}

func (s *survey) readObjects(get getter) error {
	nodes, err := list[kubeNode](get, "/api/v1/nodes")
	if err != nil {
		return err
	}
	s.api.nodes = map[string]kubeNode{}
	for _, node := range nodes {
		s.api.nodes[node.Metadata.Name] = node
	}
	s.api.secrets, s.api.apps = map[string]fetched[kubeSecret]{}, map[string]fetched[application]{}
	for object := range s.wantedSecrets() {
		namespace, name, _ := strings.Cut(object, "/")
		s.api.secrets[object] = fetch[kubeSecret](get, "/api/v1/namespaces/"+namespace+"/secrets", name)
	}
	if argo := s.out.ArgoCD; argo != nil {
		for _, name := range argo.Apps {
			s.api.apps[name] = fetch[application](get, "/apis/argoproj.io/v1alpha1/namespaces/"+argo.Namespace+"/applications", name)
		}
	}
	s.readDeployed(get)
	return nil
}

const apiIsDown = "the API did not answer"

func (s *survey) judgeAPI() checklist.List {
	result, err := checklist.Of("api", s.out.APIURL), s.api.directErr
	_, isStranger := errors.AsType[x509.UnknownAuthorityError](err)
	switch {
	case err == nil:
		result = result.OK("answers to the stack's kubeconfig")
	case isStranger:
		result = result.Fail("stale outputs: another cluster answers there than the one in the stack's kubeconfig",
			"Check where k3s.apiHost leads, if it is set. "+s.movedRemedy(s.out.LeadServer))
	case s.api.through == "" && !slices.ContainsFunc(s.reached(), s.isServer):
		result = result.Fail(fmt.Sprintf("no server answers: %v", err), "First restore the login to the servers. "+s.apiAccessRemedy())
	case s.api.through == "":
		result = result.Fail(fmt.Sprintf("no server answers: %v", err), "See `journalctl -u k3s` on the servers; etcd needs a majority of them.")
	case errors.Is(err, errBehindBastion):
		result = result.OK("is behind the bastion, and answers on " + s.api.through)
	case apierrors.IsUnauthorized(err) || strings.Contains(err.Error(), "certificate"):
		result = result.Fail(fmt.Sprintf("answers on %s, but not to the stack's kubeconfig: %v", s.api.through, err), renewKubeconfig)
	default:
		result = result.Fail(fmt.Sprintf("answers on %s, but is closed to you: %v", s.api.through, err), s.apiAccessRemedy())
	}
	return checklist.List{result}
}
