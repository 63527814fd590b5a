package report

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// marker lets a workflow find the comment again.
const marker = "<!-- keelson-report -->"

const (
	// maxComment is below the 65,536 characters that GitHub takes.
	maxComment = 60_000
	maxListed  = 200
	maxName    = 200
	maxMessage = 4000
)

// Markdown returns one comment for several stacks, with all their losses and cautions first. Long lists are cut to fit.
func Markdown(stacks []Stack) string {
	return fit(func(listed int) string { return render(stacks, listed) })
}

// fit lists fewer and fewer items until GitHub takes the text.
func fit(render func(listed int) string) string {
	for listed := maxListed; ; listed /= 2 {
		if text := render(listed); len(text) <= maxComment || listed == 0 {
			return text
		}
	}
}

func render(stacks []Stack, listed int) string {
	blocks := []string{marker}
	var losses, cautions []string
	for _, s := range stacks {
		for _, loss := range s.losses {
			losses = append(losses, code(s.name)+": "+loss)
		}
		for _, caution := range s.cautions {
			cautions = append(cautions, code(s.name)+": "+caution)
		}
	}
	if len(losses) > 0 {
		blocks = append(blocks, "> [!CAUTION]\n> **This change loses data or a public address.**\n"+bullets("> - ", losses, listed))
	}
	if len(cautions) > 0 {
		blocks = append(blocks, "> [!WARNING]\n> **Check these before you merge.**\n"+bullets("> - ", cautions, listed))
	}
	for _, s := range stacks {
		blocks = append(blocks, "### Stack "+code(s.name))
		blocks = append(blocks, s.blocks(listed)...)
	}
	return strings.Join(blocks, "\n\n") + "\n"
}

const (
	nothingChanges    = "Nothing changes."
	noResourceChanges = "No resource changes. The next `pulumi up` records these settings."
	notCompared       = "An earlier Keelson made the last update, and kept no record of its settings. " +
		"Until the next update, changed settings are not listed and most get no caution."
)

func (s Stack) blocks(listed int) (blocks []string) {
	messages := func(all []string) string { return fenced(strings.Join(all, "\n"), maxMessage*listed/maxListed) }
	if s.Failed() {
		blocks = append(blocks, "**The preview failed, so this may not be all that the change does.**", messages(s.errors))
	}
	for _, message := range []string{s.settings, s.nodeOrder} {
		if message != "" {
			blocks = append(blocks, fenced(message, 2*maxMessage*listed/maxListed))
		}
	}
	switch {
	case s.Failed():
	case s.settings != "" && len(s.plan) == 0:
		blocks = append(blocks, noResourceChanges)
	case s.lacksRecord && s.settings == "" && len(s.plan) > 0:
		// With a new version, the summary says this itself.
		blocks = append(blocks, notCompared)
	}
	for _, section := range []struct {
		title string
		lines []string
	}{{"Machines", s.machines}, {"Restarts", s.restarts}, {"Cluster", s.cluster}, {"Firewall rules", s.rules}, {"Disks and addresses", s.assets}} {
		if len(section.lines) > 0 {
			blocks = append(blocks, "**"+section.title+"**", bullets("- ", section.lines, listed))
		}
	}
	fold := func(title string, count int, body string) {
		if count > 0 {
			blocks = append(blocks, fmt.Sprintf("<details><summary>%s: %d</summary>", title, count), body, "</details>")
		}
	}
	fold("Other changes", len(s.others), bullets("- ", s.others, listed))
	if len(blocks)+len(s.losses)+len(s.cautions) == 0 {
		blocks = append(blocks, nothingChanges)
	}
	fold("Warnings", len(s.warnings), messages(s.warnings))
	return blocks
}

func bullets(bullet string, lines []string, listed int) string {
	if len(lines) > listed {
		lines = append(slices.Clone(lines[:listed]), fmt.Sprintf("and %d more", len(lines)-listed))
	}
	return bullet + strings.Join(lines, "\n"+bullet)
}

// code keeps text as text: inside a code span, GitHub makes no link, image, tag or mention of it.
func code(text string) string {
	text = cut(visible(strings.Join(strings.Fields(text), " ")), maxName)
	fence := fenceFor(text, 1)
	if text == "" || len(fence) > 1 {
		text = " " + text + " "
	}
	return fence + text + fence
}

func fenced(text string, limit int) string {
	text = cut(visible(text), limit)
	fence := fenceFor(text, 3)
	return fence + "text\n" + text + "\n" + fence
}

// fenceFor returns more backticks than the text has in a row.
func fenceFor(text string, least int) string {
	fence := strings.Repeat("`", least)
	for strings.Contains(text, fence) {
		fence += "`"
	}
	return fence
}

// visible replaces the characters that could hide or reorder what a reviewer reads.
func visible(text string) string {
	return strings.Map(func(r rune) rune {
		if r == '\n' || r == '\t' || unicode.IsGraphic(r) {
			return r
		}
		return unicode.ReplacementChar
	}, text)
}

func cut(text string, limit int) string {
	if runes := []rune(text); len(runes) > limit {
		return string(runes[:limit]) + "…"
	}
	return text
}
