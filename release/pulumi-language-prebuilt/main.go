// Command pulumi-language-prebuilt is the language host of a release archive: it runs a Go program that is already built.
// Pulumi's own Go language host can do that too, but requires a Go toolchain even then.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/constant"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/rpcutil"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"
)

func main() {
	if err := serve(); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func serve() error {
	if len(os.Args) < 2 {
		return errors.New("this is a Pulumi plugin, which `pulumi up` starts")
	}
	// If the engine exits or an interrupt arrives, stop the program and then this language host.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	h := &host{engine: os.Args[len(os.Args)-1], alive: ctx}
	if err := rpcutil.Healthcheck(ctx, h.engine, 5*time.Minute, stop); err != nil {
		return fmt.Errorf("reaching the Pulumi engine: %w", err)
	}
	ended := make(chan bool)
	context.AfterFunc(ctx, func() { close(ended) })
	handle, err := rpcutil.ServeWithOptions(rpcutil.ServeOptions{Cancel: ended, Init: func(server *grpc.Server) error {
		pulumirpc.RegisterLanguageRuntimeServer(server, h)
		return nil
	}})
	if err != nil {
		return err
	}
	fmt.Println(handle.Port)
	return <-handle.Done
}

type host struct {
	pulumirpc.UnimplementedLanguageRuntimeServer

	engine string
	alive  context.Context
}

func (*host) GetPluginInfo(context.Context, *emptypb.Empty) (*pulumirpc.PluginInfo, error) {
	return &pulumirpc.PluginInfo{}, nil
}

// GetRequiredPackages returns none: the engine downloads a provider's plugin when the program first uses it.
func (*host) GetRequiredPackages(context.Context, *pulumirpc.GetRequiredPackagesRequest) (*pulumirpc.GetRequiredPackagesResponse, error) {
	return &pulumirpc.GetRequiredPackagesResponse{}, nil
}

// InstallDependencies has nothing to do, and lets `pulumi install` succeed.
func (*host) InstallDependencies(*pulumirpc.InstallDependenciesRequest, pulumirpc.LanguageRuntime_InstallDependenciesServer) error {
	return nil
}

func (h *host) Run(_ context.Context, req *pulumirpc.RunRequest) (*pulumirpc.RunResponse, error) {
	binary := req.GetInfo().GetOptions().GetFields()["binary"].GetStringValue()
	if binary == "" {
		return &pulumirpc.RunResponse{Error: "Pulumi.yaml must name the program in runtime.options.binary"}, nil
	}
	env, err := h.environment(req)
	if err != nil {
		return nil, err
	}
	program := exec.CommandContext(h.alive, filepath.Join(req.GetInfo().GetRootDirectory(), binary))
	program.Dir, program.Env, program.Stdout, program.Stderr = req.GetPwd(), env, os.Stdout, os.Stderr
	program.Cancel, program.WaitDelay = func() error { return program.Process.Signal(os.Interrupt) }, 5*time.Second

	response := &pulumirpc.RunResponse{}
	if err := program.Run(); program.ProcessState.ExitCode() == constant.ExitStatusLoggedError {
		response.Bail = true // The program has already logged its error.
	} else if err != nil {
		response.Error = fmt.Sprintf("running %s: %v", binary, err)
	}
	return response, nil
}

// environment returns the variables from which Pulumi's Go SDK reads the run's settings.
func (h *host) environment(req *pulumirpc.RunRequest) ([]string, error) {
	config, configErr := json.Marshal(req.GetConfig())
	secretKeys, keysErr := json.Marshal(req.GetConfigSecretKeys())
	env := os.Environ()
	for name, value := range map[string]string{
		pulumi.EnvOrganization:        req.GetOrganization(),
		pulumi.EnvProject:             req.GetProject(),
		pulumi.EnvPulumiRootDirectory: req.GetInfo().GetRootDirectory(),
		pulumi.EnvStack:               req.GetStack(),
		pulumi.EnvConfig:              string(config),
		pulumi.EnvConfigSecretKeys:    string(secretKeys),
		pulumi.EnvDryRun:              strconv.FormatBool(req.GetDryRun()),
		pulumi.EnvParallel:            fmt.Sprint(req.GetParallel()),
		pulumi.EnvMonitor:             req.GetMonitorAddress(),
		pulumi.EnvEngine:              h.engine,
	} {
		// An empty config encodes as "null", which the SDK would decode to a nil map and then write to.
		if value != "null" {
			env = append(env, name+"="+value)
		}
	}
	return env, cmp.Or(configErr, keysErr)
}
