// Package pluginkit serves typed resources as a Pulumi provider plugin.
//
// A plugin built on it does not accept secrets, so the engine hands it plain values,
// and encrypts again each output that has the name of a secret input.
package pluginkit

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/rpcutil"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/emptypb"
)

// Plugin is a provider whose configuration decodes into C.
type Plugin[C any] struct {
	Version string
	// Resources returns the resource types by their tokens. It must make no network call: previews call it too.
	Resources func(C) (map[string]Type, error)
	// Functions is optional. It returns the look-ups by their tokens.
	Functions func(C) map[string]Invoker
}

// Serve runs the plugin until the engine ends it.
func (p Plugin[C]) Serve() error {
	if len(os.Args) < 2 {
		return errors.New("this is a Pulumi plugin, which `pulumi up` starts")
	}
	engine, err := grpc.NewClient(os.Args[len(os.Args)-1], grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return fmt.Errorf("reaching the Pulumi engine: %w", err)
	}
	defer engine.Close()

	handle, err := rpcutil.ServeWithOptions(rpcutil.ServeOptions{Init: func(rpc *grpc.Server) error {
		pulumirpc.RegisterResourceProviderServer(rpc, p.Server(pulumirpc.NewEngineClient(engine)))
		return nil
	}})
	if err != nil {
		return fmt.Errorf("serving the plugin: %w", err)
	}
	fmt.Println(handle.Port)
	return <-handle.Done
}

// Server returns the plugin's side of the provider protocol. Without an engine, progress is not reported.
func (p Plugin[C]) Server(engine pulumirpc.EngineClient) pulumirpc.ResourceProviderServer {
	s := &server[C]{plugin: p, engine: engine}
	s.running, s.cancel = context.WithCancel(context.Background())
	return s
}

type server[C any] struct {
	pulumirpc.UnimplementedResourceProviderServer

	plugin    Plugin[C]
	engine    pulumirpc.EngineClient
	types     map[string]Type
	functions map[string]Invoker
	running   context.Context
	cancel    context.CancelFunc
}

func (s *server[C]) GetPluginInfo(context.Context, *emptypb.Empty) (*pulumirpc.PluginInfo, error) {
	return &pulumirpc.PluginInfo{Version: s.plugin.Version}, nil
}

func (s *server[C]) Cancel(context.Context, *emptypb.Empty) (*emptypb.Empty, error) {
	s.cancel()
	return &emptypb.Empty{}, nil
}

func (s *server[C]) Configure(_ context.Context, req *pulumirpc.ConfigureRequest) (*pulumirpc.ConfigureResponse, error) {
	config, _, err := decode[C](req.GetArgs())
	if err == nil {
		s.types, err = s.plugin.Resources(config)
	}
	if err == nil && s.plugin.Functions != nil {
		s.functions = s.plugin.Functions(config)
	}
	return &pulumirpc.ConfigureResponse{SupportsPreview: true}, err
}

// dispatch runs an operation on the type that a URN names, with a context that Cancel ends and Progress can use.
func dispatch[C, R any](ctx context.Context, s *server[C], urn string, operation func(context.Context, Type) (*R, error)) (*R, error) {
	token := resource.URN(urn).Type().String()
	resourceType, ok := s.types[token]
	if !ok {
		return nil, fmt.Errorf("this plugin has no resource type %s", token)
	}
	ctx, cancel := context.WithCancel(context.WithValue(ctx, reporterKey{}, reporter{s.engine, urn}))
	defer cancel()
	defer context.AfterFunc(s.running, cancel)()
	return operation(ctx, resourceType)
}

func (s *server[C]) Check(ctx context.Context, req *pulumirpc.CheckRequest) (*pulumirpc.CheckResponse, error) {
	return dispatch(ctx, s, req.GetUrn(), func(_ context.Context, t Type) (*pulumirpc.CheckResponse, error) { return t.check(req) })
}

func (s *server[C]) Diff(ctx context.Context, req *pulumirpc.DiffRequest) (*pulumirpc.DiffResponse, error) {
	return dispatch(ctx, s, req.GetUrn(), func(_ context.Context, t Type) (*pulumirpc.DiffResponse, error) { return t.diff(req) })
}

func (s *server[C]) Create(ctx context.Context, req *pulumirpc.CreateRequest) (*pulumirpc.CreateResponse, error) {
	return dispatch(ctx, s, req.GetUrn(), func(ctx context.Context, t Type) (*pulumirpc.CreateResponse, error) { return t.create(ctx, req) })
}

func (s *server[C]) Read(ctx context.Context, req *pulumirpc.ReadRequest) (*pulumirpc.ReadResponse, error) {
	return dispatch(ctx, s, req.GetUrn(), func(ctx context.Context, t Type) (*pulumirpc.ReadResponse, error) { return t.read(ctx, req) })
}

func (s *server[C]) Update(ctx context.Context, req *pulumirpc.UpdateRequest) (*pulumirpc.UpdateResponse, error) {
	return dispatch(ctx, s, req.GetUrn(), func(ctx context.Context, t Type) (*pulumirpc.UpdateResponse, error) { return t.update(ctx, req) })
}

func (s *server[C]) Delete(ctx context.Context, req *pulumirpc.DeleteRequest) (*emptypb.Empty, error) {
	return dispatch(ctx, s, req.GetUrn(), func(ctx context.Context, t Type) (*emptypb.Empty, error) { return &emptypb.Empty{}, t.delete(ctx, req) })
}
