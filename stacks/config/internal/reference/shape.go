package main

import (
	"cmp"
	"encoding"
	"errors"
	"go/ast"
	"go/parser"
	"go/token"
	"net/netip"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/keelson/keelson/stacks/config"
)

type kind int

const (
	scalar kind = iota
	anything
	list
	named
	section
)

// shape is what a key takes.
type shape struct {
	kind kind
	// name is a section's Go type, or what the reference calls a scalar.
	name string
	// jsonType, pattern and choices narrow a scalar.
	jsonType, pattern string
	choices           []string
	// item is the shape of each entry of a list, or of a set of named entries.
	item *shape
	// doc and keys describe a section.
	doc  string
	keys []key
}

type key struct {
	name, meaning, fallback string
	required                bool
	// owner is the Go type that declares the key, which differs from its section's where that embeds it.
	owner string
	*shape
}

const ipPattern = `\d{1,3}(\.\d{1,3}){3}`

var scalars = map[reflect.Type]shape{
	reflect.TypeFor[bool]():            {name: "boolean", jsonType: "boolean"},
	reflect.TypeFor[int]():             {name: "integer", jsonType: "integer"},
	reflect.TypeFor[config.Secret]():   {name: "secret"},
	reflect.TypeFor[config.Size]():     {name: "size", jsonType: "string", pattern: `^\d+(\.\d+)? *[MGTmgt][iI][bB]?$`},
	reflect.TypeFor[config.Duration](): {name: "duration", jsonType: "string", pattern: `^(\d+(\.\d+)? *[smh] *)+$`},
	reflect.TypeFor[config.MAC]():      {name: "MAC address", jsonType: "string"},
	reflect.TypeFor[config.Address]():  {name: "IP address or `dhcp`", jsonType: "string", pattern: `^(dhcp|DHCP|` + ipPattern + `)$`},
	reflect.TypeFor[netip.Addr]():      {name: "IP address", jsonType: "string", pattern: `^` + ipPattern + `$`},
	reflect.TypeFor[netip.Prefix]():    {name: "CIDR", jsonType: "string", pattern: `^` + ipPattern + `/\d\d?$`},
}

// comments holds the doc comments of types, by "Type", and of their fields, by "Type.Field".
type comments map[string]string

func describeConfig(dir string) (*shape, error) {
	files, err := filepath.Glob(filepath.Join(dir, "*.go"))
	if err != nil {
		return nil, err
	}
	docs := comments{}
	for _, name := range files {
		if strings.HasSuffix(name, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments)
		if err != nil {
			return nil, err
		}
		for _, declaration := range file.Decls {
			if group, ok := declaration.(*ast.GenDecl); ok && group.Tok == token.TYPE {
				for _, spec := range group.Specs {
					docs.add(spec.(*ast.TypeSpec), group.Doc)
				}
			}
		}
	}
	if docs["Config"] == "" {
		return nil, errors.New("this is not the folder of package config; run `go generate ./stacks/config`")
	}
	return docs.describe(reflect.TypeFor[config.Config]()), nil
}

func (c comments) add(spec *ast.TypeSpec, groupDoc *ast.CommentGroup) {
	oneLine := func(doc *ast.CommentGroup) string { return strings.Join(strings.Fields(doc.Text()), " ") }
	c[spec.Name.Name] = oneLine(cmp.Or(spec.Doc, groupDoc))
	structure, ok := spec.Type.(*ast.StructType)
	if !ok {
		return
	}
	// One comment may stand for a run of fields.
	var doc *ast.CommentGroup
	for _, field := range structure.Fields.List {
		for _, name := range field.Names {
			doc = cmp.Or(field.Doc, doc)
			if field.Doc != nil || strings.Contains(doc.Text(), name.Name) {
				c[spec.Name.Name+"."+name.Name] = oneLine(doc)
			}
		}
	}
}

func (c comments) describe(t reflect.Type) *shape {
	if known, ok := scalars[t]; ok {
		return &known
	}
	if parses, ok := reflect.New(t).Interface().(encoding.TextUnmarshaler); ok {
		var refusal interface{ Choices() []string }
		if errors.As(parses.UnmarshalText([]byte("?")), &refusal) {
			return &shape{name: "`" + strings.Join(refusal.Choices(), "`, `") + "`", choices: refusal.Choices()}
		}
		return &shape{name: "string"}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return c.describe(t.Elem())
	case reflect.Interface:
		return &shape{kind: anything}
	case reflect.Slice:
		return &shape{kind: list, item: c.describe(t.Elem())}
	case reflect.Map:
		return &shape{kind: named, item: c.describe(t.Elem())}
	case reflect.Struct:
		return &shape{kind: section, name: t.Name(), doc: withoutSubject(c[t.Name()], t.Name()), keys: c.keysOf(t)}
	default:
		return &shape{name: "string"}
	}
}

var (
	requiredSentence = regexp.MustCompile(` Required\.`)
	defaultSentence  = regexp.MustCompile(` Default: (.*?)\.( |$)`)
)

func (c comments) keysOf(t reflect.Type) (keys []key) {
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if field.Anonymous {
			keys = append(keys, c.keysOf(field.Type)...)
		}
		if name == "" || name == "-" {
			continue
		}
		doc := c[t.Name()+"."+field.Name]
		k := key{name: name, owner: t.Name(), shape: c.describe(field.Type)}
		k.required = requiredSentence.MatchString(doc)
		if match := defaultSentence.FindStringSubmatch(doc); match != nil {
			k.fallback = match[1]
		}
		doc = defaultSentence.ReplaceAllString(requiredSentence.ReplaceAllString(doc, ""), "$2")
		k.meaning = cmp.Or(withoutSubject(doc, field.Name), k.doc)
		// A field hides an embedded one of the same name.
		keys = slices.DeleteFunc(keys, func(embedded key) bool { return embedded.name == name })
		keys = append(keys, k)
	}
	return keys
}

var linkingVerb = regexp.MustCompile(`^(is|are|holds|lists|describes) `)

// withoutSubject turns "Pool is the storage pool." into "The storage pool.": the Go name means nothing in a stack file.
func withoutSubject(doc, goName string) string {
	rest, found := strings.CutPrefix(doc, goName+" ")
	if !found || strings.HasPrefix(rest, "and ") {
		return doc
	}
	rest = linkingVerb.ReplaceAllString(rest, "")
	// A value to type keeps its case.
	first, _, _ := strings.Cut(rest, " ")
	if strings.HasPrefix(rest[len(first):], " or ") || strings.Contains(first, ":/") {
		return rest
	}
	return strings.ToUpper(rest[:1]) + rest[1:]
}
