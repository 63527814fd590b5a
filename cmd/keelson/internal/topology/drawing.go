package topology

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/keelson/keelson/stacks/config"
)

// drawing writes Mermaid.
type drawing struct {
	cfg   *config.Config
	text  strings.Builder
	depth int
	ids   map[string]string
}

func (d *drawing) line(format string, args ...any) {
	fmt.Fprintf(&d.text, strings.Repeat("  ", d.depth)+format+"\n", args...)
}

// id returns a generated ID, because a user's name may be a Mermaid keyword, such as "end".
func (d *drawing) id(kind, name string) string {
	key := kind + " " + name
	if d.ids[key] == "" {
		d.ids[key] = fmt.Sprint(kind, len(d.ids))
	}
	return d.ids[key]
}

func (d *drawing) group(name, title string, content func()) {
	d.line("subgraph %s[%s]", d.id("group", name), label(title))
	d.depth++
	content()
	d.depth--
	d.line("end")
}

// label quotes text. All but plain characters become Mermaid's entity codes.
func label(lines ...string) string {
	escaped := make([]string, len(lines))
	for i, line := range lines {
		for _, r := range line {
			if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" .,/-·→", r) {
				escaped[i] += string(r)
			} else {
				escaped[i] += fmt.Sprintf("#%d;", r)
			}
		}
	}
	return `"` + strings.Join(escaped, "<br>") + `"`
}
