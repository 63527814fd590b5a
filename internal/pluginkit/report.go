package pluginkit

import (
	"context"
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
)

type reporterKey struct{}

type reporter struct {
	engine pulumirpc.EngineClient
	urn    string
}

// Name returns the name of the resource that an operation is for.
func Name(ctx context.Context) string {
	r, _ := ctx.Value(reporterKey{}).(reporter)
	return resource.URN(r.urn).Name()
}

// Progress shows a transient status beside the resource that an operation is for.
func Progress(ctx context.Context, format string, args ...any) {
	log(ctx, &pulumirpc.LogRequest{Severity: pulumirpc.LogSeverity_INFO, Message: fmt.Sprintf(format, args...), Ephemeral: true})
}

// Warn adds a warning to the run's diagnostics.
func Warn(ctx context.Context, format string, args ...any) {
	log(ctx, &pulumirpc.LogRequest{Severity: pulumirpc.LogSeverity_WARNING, Message: fmt.Sprintf(format, args...)})
}

func log(ctx context.Context, entry *pulumirpc.LogRequest) {
	if r, _ := ctx.Value(reporterKey{}).(reporter); r.engine != nil {
		entry.Urn = r.urn
		_, _ = r.engine.Log(ctx, entry) // A message that is lost is no reason to fail the work.
	}
}
