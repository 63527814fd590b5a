package main

import (
	"bytes"
	_ "embed"
	"fmt"
	"regexp"
	"strings"

	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/stacks/config"
)

const generatedNotice = "Generated from stacks/config by `go generate ./stacks/config`. Do not edit."

//go:embed intro.md
var intro string

// page lists each Go type's keys once, where a stack file first has them.
type page struct {
	bytes.Buffer
	// listed maps a Go type to the heading that its keys are under.
	listed map[string]string
}

func markdown(root *shape) []byte {
	p := &page{listed: map[string]string{}}
	fmt.Fprintf(p, "<!-- %s -->\n\n", generatedNotice)
	p.WriteString(strings.NewReplacer(
		"{{MaxNodes}}", fmt.Sprint(config.MaxNodes), "{{MaxFileSize}}", config.MaxFileSize.String(),
		"{{MaxSettingsSize}}", fmt.Sprint(config.MaxSettingsSize), "{{MaxValuesFileSize}}", config.MaxValuesFileSize.String(),
	).Replace(intro))
	p.WriteString("\n## Top-level keys\n")
	p.section("", root)
	return p.Bytes()
}

func (p *page) section(path string, s *shape) {
	var own []key
	inherited := map[string][]string{}
	for _, k := range s.keys {
		if heading, listed := p.listed[k.owner]; listed {
			inherited[heading] = append(inherited[heading], k.name)
		} else {
			own = append(own, k)
		}
	}
	for _, heading := range sorted.Keys(inherited) {
		fmt.Fprintf(p, "\nHas the keys `%s`, as described under %s.\n", strings.Join(inherited[heading], "`, `"), link("`"+heading+"`", heading))
	}
	if len(own) == 0 {
		return
	}
	p.WriteString("\n| Key | Type | Default | Meaning |\n|---|---|---|---|\n")
	for _, k := range own {
		p.listed[k.owner] = path
		p.row(path, k)
	}
	for _, k := range own {
		below, child := descend(path, k)
		if child.kind != section {
			continue
		}
		level := "###"
		if path == "" {
			level = "##"
		}
		fmt.Fprintf(p, "\n%s `%s`\n", level, below)
		if child.doc != "" {
			fmt.Fprintf(p, "\n%s\n", prose(child.doc))
		}
		p.section(below, child)
	}
}

func (p *page) row(path string, k key) {
	name, fallback := "`"+k.name+"`", prose(k.fallback)
	if path == "" {
		name = "`" + config.Namespace + ":" + k.name + "`"
	}
	if below, child := descend(path, k); child.kind == section {
		name = link(name, below)
	}
	if k.required {
		fallback = "required"
	}
	fmt.Fprintf(p, "| %s | %s | %s | %s |\n", name, typeName(k.shape), fallback, prose(k.meaning))
}

// descend returns the path and shape of a key's value, or of its entries.
func descend(path string, k key) (string, *shape) {
	path, s := strings.TrimPrefix(path+"."+k.name, "."), k.shape
	for ; s.item != nil; s = s.item {
		path += map[kind]string{list: "[]", named: ".NAME"}[s.kind]
	}
	return path, s
}

func typeName(s *shape) string {
	switch s.kind {
	case anything:
		return "value"
	case list:
		return "list of " + plural(typeName(s.item))
	case named:
		return "map of " + plural(typeName(s.item))
	case section:
		return "section"
	default:
		return s.name
	}
}

func plural(noun string) string {
	if strings.HasSuffix(noun, "s") {
		return noun + "es"
	}
	return noun + "s"
}

var notInAnchor = regexp.MustCompile(`[^\w-]`)

func link(text, heading string) string {
	return "[" + text + "](#" + notInAnchor.ReplaceAllString(strings.ToLower(heading), "") + ")"
}

// literal matches what a user types: a dotted or camel-case key, a variable of the environment, or an absolute path.
var literal = regexp.MustCompile(`\b(argocd|host|k3s|network|proxmox|ssh)(\.[a-z]\w*)+|\b[a-z]+[A-Z]\w*|\b[A-Z]+(_[A-Z]+)+|\brole: none|\B/(etc|var)/[\w./]*\w`)

// prose turns a doc comment into Markdown.
func prose(text string) string {
	text = literal.ReplaceAllString(escape(text), "`$0`")
	return strings.ReplaceAll(text, "one-time action", link("one-time action", "one-time-actions"))
}

var escape = strings.NewReplacer("|", `\|`, "<", `\<`, "*", `\*`, "~", `\~`, "[", `\[`).Replace
