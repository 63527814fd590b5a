package pluginkit

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/plugin"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/types/known/structpb"
)

// Type is a Resource of any inputs and state.
type Type interface {
	check(*pulumirpc.CheckRequest) (*pulumirpc.CheckResponse, error)
	diff(*pulumirpc.DiffRequest) (*pulumirpc.DiffResponse, error)
	create(context.Context, *pulumirpc.CreateRequest) (*pulumirpc.CreateResponse, error)
	read(context.Context, *pulumirpc.ReadRequest) (*pulumirpc.ReadResponse, error)
	update(context.Context, *pulumirpc.UpdateRequest) (*pulumirpc.UpdateResponse, error)
	delete(context.Context, *pulumirpc.DeleteRequest) error
}

// ErrGone is what Read returns for an object that no longer exists.
var ErrGone = errors.New("no longer exists")

// Resource is a resource type with inputs I and state S. S embeds I, and holds the actual values there.
// A diff compares those with the new inputs, so the next update corrects any drift that Read finds.
type Resource[I, S any] struct {
	// Replaces lists the inputs that cannot change in place.
	Replaces []string
	// DeleteFirst deletes before it replaces.
	DeleteFirst bool
	// CreateOnly lists the inputs that are used at creation, and whose later changes are no difference.
	CreateOnly []string
	// Computed lists the inputs that, when they are left out, keep the value that they have.
	Computed []string
	// Stable lists the outputs that no update changes, so that a preview knows them.
	Stable []string

	// Defaults is optional. It fills in the inputs that are left out, for all but Check and a preview.
	Defaults func(*I)
	// Check is optional. Old is nil for a new or replaced resource.
	Check func(old *I, in I, known func(input string) bool) error
	// Plan is optional. It predicts the whole state from known inputs, without any network call.
	Plan func(old *S, in I) (S, error)
	// PreviewID is optional. It gives a resource that is yet to be created an ID, which the engine treats as known.
	PreviewID func(ctx context.Context) string
	Create    func(ctx context.Context, in I) (id string, state S, err error)
	// Read is optional.
	Read   func(ctx context.Context, id string, old S) (S, error)
	Update func(ctx context.Context, id string, old S, in I) (S, error)
	// Delete is optional.
	Delete func(ctx context.Context, id string, old S) error
}

func (r Resource[I, S]) check(req *pulumirpc.CheckRequest) (*pulumirpc.CheckResponse, error) {
	in, unknown, err := decode[I](req.GetNews())
	if err != nil {
		return nil, err
	}
	old, err := decodeOptional[I](req.GetOlds())
	if err != nil {
		return nil, err
	}
	response := &pulumirpc.CheckResponse{Inputs: req.GetNews()}
	if r.Check != nil {
		known := func(input string) bool { return !unknown.HasValue(resource.PropertyKey(input)) }
		if refusal := r.Check(old, in, known); refusal != nil {
			response.Failures = []*pulumirpc.CheckFailure{{Reason: refusal.Error()}}
		}
	}
	return response, nil
}

func decodeOptional[T any](wire *structpb.Struct) (*T, error) {
	if len(wire.GetFields()) == 0 {
		return nil, nil
	}
	value, _, err := decode[T](wire)
	return &value, err
}

// inputs decodes the inputs among the properties, with their defaults.
func (r Resource[I, S]) inputs(wire *structpb.Struct) (I, resource.PropertyMap, error) {
	in, unknown, err := decode[I](wire)
	if err == nil && r.Defaults != nil {
		r.Defaults(&in)
	}
	return in, unknown, err
}

// normalise returns only the inputs among the properties, with their defaults, so that they can be compared.
func (r Resource[I, S]) normalise(wire *structpb.Struct) (resource.PropertyMap, error) {
	in, unknown, err := r.inputs(wire)
	if err != nil {
		return nil, err
	}
	return properties(in, unknown)
}

// compared returns the actual and the desired inputs. Ignored inputs keep their actual values.
func (r Resource[I, S]) compared(state, inputs *structpb.Struct, ignored []string) (olds, news resource.PropertyMap, _ error) {
	olds, oldErr := r.normalise(state)
	news, newErr := r.normalise(inputs)
	if err := cmp.Or(oldErr, newErr); err != nil {
		return nil, nil, err
	}
	for _, name := range slices.Concat(ignored, r.Computed) {
		path, err := resource.ParsePropertyPath(name)
		if _, given := path.Get(resource.NewProperty(news)); err == nil && (!given || slices.Contains(ignored, name)) {
			path.Reset(olds, news)
		}
	}
	return olds, news, nil
}

func (r Resource[I, S]) diff(req *pulumirpc.DiffRequest) (*pulumirpc.DiffResponse, error) {
	olds, news, err := r.compared(req.GetOlds(), req.GetNews(), slices.Concat(r.CreateOnly, req.GetIgnoreChanges()))
	if err != nil {
		return nil, err
	}

	response := &pulumirpc.DiffResponse{
		Changes:             pulumirpc.DiffResponse_DIFF_NONE,
		DetailedDiff:        map[string]*pulumirpc.PropertyDiff{},
		HasDetailedDiff:     true,
		DeleteBeforeReplace: r.DeleteFirst,
	}
	// What is not known yet may turn out to differ, so it counts as a change.
	changes := olds.Diff(news)
	if changes == nil {
		return response, nil
	}
	for path, change := range plugin.NewDetailedDiffFromObjectDiff(changes, false) {
		if slices.Contains(r.Replaces, path) {
			change = change.ToReplace()
			response.Replaces = append(response.Replaces, path)
		}
		response.Changes = pulumirpc.DiffResponse_DIFF_SOME
		response.DetailedDiff[path] = &pulumirpc.PropertyDiff{Kind: pulumirpc.PropertyDiff_Kind(change.Kind)}
	}
	for _, key := range changes.ChangedKeys() {
		response.Diffs = append(response.Diffs, string(key))
	}
	return response, nil
}

// preview returns the outputs that are known in advance. The SDK treats missing ones as unknown.
func (r Resource[I, S]) preview(olds, news *structpb.Struct) (*structpb.Struct, error) {
	in, unknown, newErr := decode[I](news)
	old, oldErr := decodeOptional[S](olds)
	if err := cmp.Or(newErr, oldErr); err != nil {
		return nil, err
	}
	if r.Plan != nil && len(unknown) == 0 {
		state, err := r.Plan(old, in)
		if err != nil {
			return nil, err
		}
		return encode(state)
	}
	outputs := maps.Clone(news.GetFields())
	for _, name := range r.Stable {
		if value, ok := olds.GetFields()[name]; ok {
			outputs[name] = value
		}
	}
	return &structpb.Struct{Fields: outputs}, nil
}

func (r Resource[I, S]) create(ctx context.Context, req *pulumirpc.CreateRequest) (*pulumirpc.CreateResponse, error) {
	if req.GetPreview() {
		outputs, err := r.preview(nil, req.GetProperties())
		response := &pulumirpc.CreateResponse{Properties: outputs}
		if r.PreviewID != nil {
			response.Id = r.PreviewID(ctx)
		}
		return response, err
	}
	in, _, err := r.inputs(req.GetProperties())
	if err != nil {
		return nil, err
	}
	id, state, err := r.Create(ctx, in)
	if err != nil {
		return nil, failure(err, id, state)
	}
	outputs, err := encode(state)
	return &pulumirpc.CreateResponse{Id: id, Properties: outputs}, err
}

func (r Resource[I, S]) read(ctx context.Context, req *pulumirpc.ReadRequest) (*pulumirpc.ReadResponse, error) {
	old, err := decodeOptional[S](req.GetProperties())
	if err != nil {
		return nil, err
	}
	if old == nil {
		return nil, errors.New("this plugin manages only what it has created, and imports nothing")
	}
	response := &pulumirpc.ReadResponse{Id: req.GetId(), Properties: req.GetProperties(), Inputs: req.GetInputs()}
	if r.Read == nil {
		return response, nil
	}
	state, err := r.Read(ctx, req.GetId(), *old)
	if errors.Is(err, ErrGone) {
		return &pulumirpc.ReadResponse{}, nil
	}
	if err != nil {
		return nil, err
	}
	response.Properties, err = encode(state)
	return response, err
}

func (r Resource[I, S]) update(ctx context.Context, req *pulumirpc.UpdateRequest) (*pulumirpc.UpdateResponse, error) {
	if req.GetPreview() {
		outputs, err := r.preview(req.GetOlds(), req.GetNews())
		return &pulumirpc.UpdateResponse{Properties: outputs}, err
	}
	_, news, comparedErr := r.compared(req.GetOlds(), req.GetNews(), req.GetIgnoreChanges())
	in, newErr := convert[I](news.Mappable())
	old, _, oldErr := decode[S](req.GetOlds())
	if err := cmp.Or(comparedErr, newErr, oldErr); err != nil {
		return nil, err
	}
	state, err := r.Update(ctx, req.GetId(), old, in)
	if err != nil {
		return nil, failure(err, req.GetId(), state)
	}
	outputs, err := encode(state)
	return &pulumirpc.UpdateResponse{Properties: outputs}, err
}

func (r Resource[I, S]) delete(ctx context.Context, req *pulumirpc.DeleteRequest) error {
	old, _, err := decode[S](req.GetProperties())
	if err != nil || r.Delete == nil {
		return err
	}
	if err := r.Delete(ctx, req.GetId(), old); !errors.Is(err, ErrGone) {
		return err
	}
	return nil
}
