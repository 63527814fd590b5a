package pluginkit

import (
	"context"
	"fmt"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
)

// Invoker is a Function of any arguments and result.
type Invoker interface {
	invoke(context.Context, *pulumirpc.InvokeRequest) (*pulumirpc.InvokeResponse, error)
}

// Function is a look-up with arguments A and result R. Previews call it too.
type Function[A, R any] func(ctx context.Context, args A) (R, error)

func (f Function[A, R]) invoke(ctx context.Context, req *pulumirpc.InvokeRequest) (*pulumirpc.InvokeResponse, error) {
	args, _, err := decode[A](req.GetArgs())
	if err != nil {
		return nil, err
	}
	result, err := f(ctx, args)
	if err != nil {
		return nil, err
	}
	encoded, err := encode(result)
	return &pulumirpc.InvokeResponse{Return: encoded}, err
}

func (s *server[C]) Invoke(ctx context.Context, req *pulumirpc.InvokeRequest) (*pulumirpc.InvokeResponse, error) {
	function, ok := s.functions[req.GetTok()]
	if !ok {
		return nil, fmt.Errorf("this plugin has no function %s", req.GetTok())
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.running, cancel)()
	return function.invoke(ctx, req)
}
