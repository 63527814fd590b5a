package stacks

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/constant"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// Main runs a program as pulumi.Run does. But where that puts up to three lines of its own before an error, Main starts with the cause.
func Main(program pulumi.RunFunc) {
	var info pulumi.RunInfo
	err := pulumi.RunErr(program, func(given *pulumi.RunInfo) { info = *given })
	if err == nil {
		return
	}
	if errors.Is(err, pulumi.ErrPlugins) {
		// The engine has only asked for the plugins, which pulumi.Run prints.
		pulumi.Run(program)
	}
	// The engine cancels the program's calls when a step fails, and has then reported that step's own error.
	isReported := strings.Contains(err.Error(), "resource monitor shut down")
	if !isReported && logError(info, causeOf(err)) != nil {
		fmt.Fprintln(os.Stderr, "error:", causeOf(err))
		os.Exit(1)
	}
	os.Exit(constant.ExitStatusLoggedError)
}

// logError needs a context of its own: the SDK reports a resource's error only after it has closed the program's.
func logError(info pulumi.RunInfo, message string) error {
	if info.EngineAddr == "" {
		return errors.New("there is no engine")
	}
	ctx, err := pulumi.NewContext(context.Background(), info)
	if err != nil {
		return err
	}
	defer ctx.Close()
	return ctx.Log.Error(message, nil)
}

// sdkPrefixes matches what the SDK puts before the error of an output that a resource waits for.
var sdkPrefixes = regexp.MustCompile(`^((waiting for RPCs|resolving options|marshaling [\w ]+|awaiting input property "\w+"): )+`)

// causeOf removes what the SDK wraps around an error.
func causeOf(err error) string {
	// The SDK returns the program's error in a list, whose text starts with "1 error occurred:".
	var list interface{ WrappedErrors() []error }
	if errors.As(err, &list) {
		err = errors.Join(list.WrappedErrors()...)
	}
	return sdkPrefixes.ReplaceAllString(err.Error(), "")
}
