package pluginkit

import (
	"encoding/json"
	"fmt"
	"maps"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/plugin"
	"google.golang.org/protobuf/types/known/structpb"
)

var wireOptions = plugin.MarshalOptions{KeepUnknowns: true, SkipNulls: true}

// decode reads properties into a struct by its json tags. Those that a preview
// does not know in full stay zero there, and are returned as they came.
func decode[T any](wire *structpb.Struct) (value T, unknown resource.PropertyMap, err error) {
	properties, err := plugin.UnmarshalProperties(wire, wireOptions)
	if err != nil {
		return value, nil, fmt.Errorf("reading properties: %w", err)
	}
	unknown = resource.PropertyMap{}
	for key, property := range properties {
		if property.ContainsUnknowns() {
			unknown[key] = property
			delete(properties, key)
		}
	}
	value, err = convert[T](properties.Mappable())
	return value, unknown, err
}

func convert[T any](from any) (to T, err error) {
	encoded, err := json.Marshal(from)
	if err == nil {
		err = json.Unmarshal(encoded, &to)
	}
	if err != nil {
		return to, fmt.Errorf("converting properties: %w", err)
	}
	return to, nil
}

// properties is the inverse of decode.
func properties(value any, unknown resource.PropertyMap) (resource.PropertyMap, error) {
	plain, err := convert[map[string]any](value)
	if err != nil {
		return nil, err
	}
	all := resource.NewPropertyMapFromMap(plain)
	maps.Copy(all, unknown)
	return all, nil
}

func encode(value any) (*structpb.Struct, error) {
	all, err := properties(value, nil)
	if err != nil {
		return nil, err
	}
	return plugin.MarshalProperties(all, wireOptions)
}
