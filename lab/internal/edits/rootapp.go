package edits

import "fmt"

// RootApp is the one root application of a file. With the zero value the file has no Argo CD.
type RootApp struct {
	Shape RootShape
	// Word is the value of each of its text keys.
	Word string
}

// RootShape says which keys a root application has.
type RootShape string

// The shapes.
const (
	// FolderRoot has namespace, project, selfHeal and exclude.
	FolderRoot RootShape = "folder"
	// ChartRoot has Helm value files and values.
	ChartRoot RootShape = "chart"
	// ManifestRoot is an ApplicationSet.
	ManifestRoot RootShape = "manifest"
)

const applicationSet = `{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, metadata: {name: root, namespace: argocd},
  spec: {generators: [], template: {metadata: {name: %s}, spec: {project: default, destination: {}}}}}`

func (r RootApp) argoCDSection() section {
	var app section
	switch r.Shape {
	case FolderRoot:
		app = section{"path": "apps", "namespace": r.Word, "project": r.Word, "selfHeal": false, "exclude": r.Word}
	case ChartRoot:
		app = section{"path": "chart", "helm": section{"valueFiles": r.Word, "values": section{"word": r.Word}}}
	case ManifestRoot:
		app = section{"manifest": fmt.Sprintf(applicationSet, r.Word)}
	}
	return section{"repo": "https://git.example.com/platform/infra.git", "apps": section{"root": app}}
}

func (g *generator) setRootApp(f *File) {
	f.RootApp = RootApp{Shape: pick(g, []RootShape{FolderRoot, ChartRoot, ManifestRoot}), Word: fmt.Sprint("word-", g.newNumber())}
}

func (g *generator) needRootApp(f *File) {
	if f.RootApp == (RootApp{}) {
		g.setRootApp(f)
	}
}

func (*generator) removeRootApp(f *File) { f.RootApp = RootApp{} }
