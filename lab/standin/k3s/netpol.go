package main

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"
)

// networkPolicyPatience is how long K3s lets its network policy controller wait.
const networkPolicyPatience = 15 * time.Minute

// awaitNetworkPolicy is all that the lab has of that controller: it starts only once the Node is Ready, and else takes K3s down.
func awaitNetworkPolicy(ctx context.Context, config settings, api *client) error {
	if config.isOn("disable-network-policy") {
		return nil
	}
	for deadline := time.Now().Add(networkPolicyPatience); time.Now().Before(deadline); {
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
