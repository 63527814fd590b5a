package decode

import (
	"regexp"
	"strconv"
	"strings"
)

// Namespace prefixes every top-level key.
const Namespace = "keelson"

// Path locates a key below the namespace. It is a string so that it can be a map's key. The empty one stands for the whole file.
type Path string

// These are control characters, so that a key with dots or brackets stays one segment.
const (
	separator = "\x00"
	indexMark = "\x01"
)

// Key returns the path of a key below p.
func (p Path) Key(names ...string) Path {
	if p != "" {
		p += separator
	}
	return p + Path(strings.Join(names, separator))
}

// Index returns the path of an item of the list at p.
func (p Path) Index(i int) Path { return p.Key(indexMark + strconv.Itoa(i)) }

func (p Path) parent() Path { return p[:max(strings.LastIndex(string(p), separator), 0)] }

// section returns the top-level key that p is under.
func (p Path) section() Path {
	section, _, _ := strings.Cut(string(p), separator)
	return Path(section)
}

var bareKey = regexp.MustCompile(`^[\w:-]+$`)

// String formats the path as `pulumi config set --path` takes it.
func (p Path) String() string {
	if p == "" {
		return ""
	}
	var text strings.Builder
	text.WriteString(Namespace + ":")
	for i, segment := range strings.Split(string(p), separator) {
		index, isIndex := strings.CutPrefix(segment, indexMark)
		switch {
		case isIndex:
			text.WriteString("[" + index + "]")
		case !bareKey.MatchString(segment):
			text.WriteString("[" + strconv.Quote(segment) + "]")
		case i > 0:
			text.WriteString("." + segment)
		default:
			text.WriteString(segment)
		}
	}
	return text.String()
}
