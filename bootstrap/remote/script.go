package remote

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/internal/shell"
	"github.com/keelson/keelson/internal/sorted"
)

var (
	//go:embed launch.sh
	launchSource string
	//go:embed sudo.sh
	sudoSource string
	//go:embed lib.sh
	libSource string
	//go:embed filter.sh
	filterSource string
	//go:embed library.sh
	librarySource string
	//go:embed loadlibrary.sh
	loadLibrarySource string
)

// Script is bash that defines functions, and the values that they read. All of it travels on standard input.
type Script struct {
	// Sources hold no here-documents or strings of several lines: comments and indentation are dropped by line.
	Sources []string
	// Values and Lists become shell variables and arrays of the same names.
	Values pulumi.StringMap
	Lists  pulumi.StringArrayMap
	// Secrets are masked in whatever the script prints as an error.
	Secrets pulumi.StringArray
	// Unfiltered passes standard error on as it is, and leaves out the code that sorts it, which takes room in the state.
	// It has no effect on a script with Secrets.
	Unfiltered bool
}

// With returns a script that holds both scripts' sources and values.
func (s Script) With(other Script) Script {
	joined := Script{
		Sources:    slices.Clone(s.Sources),
		Values:     pulumi.StringMap{},
		Lists:      pulumi.StringArrayMap{},
		Secrets:    slices.Concat(s.Secrets, other.Secrets),
		Unfiltered: s.Unfiltered,
	}
	for _, source := range other.Sources {
		if !slices.Contains(joined.Sources, source) {
			joined.Sources = append(joined.Sources, source)
		}
	}
	for _, part := range []Script{s, other} {
		maps.Copy(joined.Values, part.Values)
		maps.Copy(joined.Lists, part.Lists)
	}
	return joined
}

// Library is code that one step leaves on its host, so that the state holds it once for each host.
type Library struct {
	// Sources are as in a Script.
	Sources []string
}

// File is where a host keeps the library. The name changes with the code.
func (l Library) File() string {
	return fmt.Sprintf("/var/lib/keelson/library-%.6x", sha256.Sum256([]byte(pack(Script{Sources: l.sources()}.code()))))
}

func (l Library) sources() []string { return append([]string{librarySource}, l.Sources...) }

// Inline returns a script that holds the library's code. A call of keep_library leaves that on the host.
func (l Library) Inline() Script {
	return Script{Sources: l.sources(), Values: pulumi.StringMap{"LIBRARY": pulumi.String(l.File())}}
}

// FromHost returns a script that takes its code from the host. It can be given values, and no sources.
func (l Library) FromHost() Script {
	return Script{Values: pulumi.StringMap{hostLibraryValue: pulumi.String(l.File())}}
}

const hostLibraryValue = "KEPT"

// code returns the script's sources after those that all scripts share.
func (s Script) code() string {
	shared := []string{libSource, filterSource}
	if s.Unfiltered && len(s.Secrets) == 0 {
		shared = []string{libSource}
	}
	return strings.Join(slices.Concat(shared, s.Sources), "\n")
}

// stdin returns the text that bash reads.
func (s Script) stdin(launcher string) pulumi.StringOutput {
	return pulumi.All(s.Values, s.Lists, s.Secrets).ApplyT(func(all []any) (string, error) {
		lists := map[string][]string{"SECRETS": secretLines(all[2].([]string))}
		maps.Copy(lists, all[1].(map[string][]string))
		return render(s.code(), all[0].(map[string]string), lists, launcher)
	}).(pulumi.StringOutput)
}

// secretLines splits secrets into lines, because the output is masked line by line.
func secretLines(secrets []string) []string {
	var lines []string
	for _, secret := range secrets {
		lines = append(lines, strings.FieldsFunc(secret, func(r rune) bool { return r == '\n' || r == '\r' })...)
	}
	return lines
}

func render(code string, values map[string]string, lists map[string][]string, launcher string) (string, error) {
	var text strings.Builder
	text.WriteString(minify(launcher))
	for _, name := range sorted.Keys(values) {
		fmt.Fprintf(&text, "%s=%s\n", name, shell.Quote(values[name]))
	}
	for _, name := range sorted.Keys(lists) {
		words := make([]string, len(lists[name]))
		for i, item := range lists[name] {
			words[i] = shell.Quote(item)
		}
		fmt.Fprintf(&text, "%s=(%s)\n", name, strings.Join(words, " "))
	}
	if strings.Contains(text.String(), "\x00") {
		return "", fmt.Errorf("a setting of %s holds a NUL byte, which no shell can carry", values["NODE"])
	}
	// Nothing runs before the last line has arrived, so a broken connection cannot run half a script.
	if values[hostLibraryValue] != "" {
		text.WriteString(minify(loadLibrarySource))
	} else {
		fmt.Fprintf(&text, "code=$(base64 -d <<<%s | gzip -d) && eval \"$code\" || exit\n", pack(code))
	}
	text.WriteString("run \"$@\"\n")
	return text.String(), nil
}

// minify drops comments and indentation, so that editing a comment reruns no step.
func minify(source string) string {
	var text strings.Builder
	for line := range strings.Lines(source) {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "#") {
			text.WriteString(line + "\n")
		}
	}
	return text.String()
}

// packed remembers what pack has returned, as all nodes share a few sources.
var packed sync.Map

// pack compresses code: the state holds each script twice per node, and is rewritten at every step.
// The library's version is pinned. Go's own gzip may change with Go, and operators would then see different previews.
func pack(source string) string {
	if text, ok := packed.Load(source); ok {
		return text.(string)
	}
	var compressed bytes.Buffer
	// Neither a valid level nor a buffer can fail.
	writer, _ := gzip.NewWriterLevel(&compressed, gzip.BestCompression)
	_, _ = writer.Write([]byte(minify(source)))
	_ = writer.Close()
	text := base64.StdEncoding.EncodeToString(compressed.Bytes())
	packed.Store(source, text)
	return text
}
