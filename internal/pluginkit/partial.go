package pluginkit

import (
	"errors"

	"github.com/pulumi/pulumi/sdk/v3/go/common/util/rpcutil/rpcerror"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc/codes"
)

// Partial marks the error of a Create or Update whose ID and state the engine must still store.
// It returns nil for nil.
func Partial(err error) error {
	if err == nil {
		return nil
	}
	return partialError{err}
}

type partialError struct{ error }

// failure returns the error of a Create or Update as the engine reads it.
func failure(err error, id string, state any) error {
	if !errors.As(err, &partialError{}) {
		return err
	}
	outputs, encodeErr := encode(state)
	if encodeErr != nil {
		return errors.Join(err, encodeErr)
	}
	return rpcerror.WithDetails(rpcerror.New(codes.Unknown, err.Error()),
		&pulumirpc.ErrorResourceInitFailed{Id: id, Properties: outputs, Reasons: []string{err.Error()}})
}
