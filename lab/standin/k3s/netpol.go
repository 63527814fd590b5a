package main

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"
)

// networkPolicyTimeout is how long K3s lets its network policy controller wait.
const networkPolicyTimeout = 15 * time.Minute

// awaitNetworkPolicy imitates that controller's startup: it waits until the Node is Ready, and stops K3s after the timeout.
func awaitNetworkPolicy(ctx context.Context, config settings, api *client) error {
	if config.isOn("disable-network-policy") {
		return nil
	}
	for deadline := time.Now().Add(networkPolicyTimeout); time.Now().Before(deadline); {
		var own node
		err := api.call(http.MethodGet, "/api/v1/nodes/"+config.text("node-name"), nil, &own)
		if err == nil && slices.Contains(own.Status.Conditions, condition{"Ready", "True"}) {
			return nil
		}
		if !pause(ctx, time.Second) {
			return ctx.Err()
		}
	}
	return errors.New("failed to start networking: the network policy controller timed out waiting for the node to be Ready")
}
