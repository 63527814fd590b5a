package shell

import (
	"regexp"
	"strings"
)

// assignment matches a variable that is set to a word of Quote.
var assignment = regexp.MustCompile(`(?m)^([A-Z_]+)=((?:'[^']*'|\\'|[\w@%+:,./-])+)$`)

// Assignments reads back the variables that a script sets, each on a line of its own, to a word of Quote.
func Assignments(script string) map[string]string {
	values := map[string]string{}
	for _, match := range assignment.FindAllStringSubmatch(script, -1) {
		word := match[2]
		if strings.HasPrefix(word, "'") {
			word = strings.ReplaceAll(word[1:len(word)-1], `'\''`, "'")
		}
		values[match[1]] = word
	}
	return values
}
