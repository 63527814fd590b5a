package stackstate

import "github.com/pulumi/pulumi/sdk/v3/go/pulumi"

// UnknownString stands in a preview for a value that only the update will produce and store.
func UnknownString() pulumi.StringOutput {
	return pulumi.UnsafeUnknownOutput(nil).ApplyT(func(any) string { return "" }).(pulumi.StringOutput)
}
