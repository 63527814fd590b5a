package config

import (
	"regexp"
	"strconv"
	"strings"
)

// path locates a key below the namespace. Its steps are joined by a byte that no key holds.
type path string

const (
	stepSeparator = "\x00"
	indexMark     = "\x01"
)

func (p path) key(names ...string) path {
	if p != "" {
		p += stepSeparator
	}
	return p + path(strings.Join(names, stepSeparator))
}

func (p path) index(i int) path { return p.key(indexMark + strconv.Itoa(i)) }

func (p path) parent() path { return p[:max(strings.LastIndex(string(p), stepSeparator), 0)] }

func (p path) section() path {
	section, _, _ := strings.Cut(string(p), stepSeparator)
	return path(section)
}

func keyPath(names ...string) path { return path("").key(names...) }

var bareKey = regexp.MustCompile(`^[\w:-]+$`)

// String spells the path as `pulumi config set --path` takes it.
func (p path) String() string {
	if p == "" {
		return ""
	}
	var text strings.Builder
	text.WriteString(Namespace + ":")
	for i, step := range strings.Split(string(p), stepSeparator) {
		index, isIndex := strings.CutPrefix(step, indexMark)
		switch {
		case isIndex:
			text.WriteString("[" + index + "]")
		case !bareKey.MatchString(step):
			text.WriteString("[" + strconv.Quote(step) + "]")
		case i > 0:
			text.WriteString("." + step)
		default:
			text.WriteString(step)
		}
	}
	return text.String()
}
