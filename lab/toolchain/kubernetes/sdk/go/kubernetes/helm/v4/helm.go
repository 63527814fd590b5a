// Package v4 declares the arguments of the Chart component.
package v4

import "github.com/pulumi/pulumi/sdk/v3/go/pulumi"

// RepositoryOpts says where a chart comes from.
type RepositoryOpts struct {
	CaFile, CertFile, KeyFile pulumi.AssetOrArchive
	Repo, Username, Password  *string
}

// RepositoryOptsInput resolves to RepositoryOpts.
type RepositoryOptsInput interface{ pulumi.Input }

// PostRenderer is a command that edits a rendered chart.
type PostRenderer struct {
	Command string
	Args    []string
}

// PostRendererInput resolves to a PostRenderer.
type PostRendererInput interface{ pulumi.Input }
