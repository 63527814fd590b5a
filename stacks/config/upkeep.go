package config

import (
	"slices"
	"strings"
)

// switchesAndSchedules are values that would mislead: `reboot: false` would reboot every node, and `patch: weekly` would patch once.
var switchesAndSchedules = []string{
	"true", "false", "yes", "no", "on", "off", "none", "never", "always", "auto", "enabled", "disabled", "daily", "weekly", "monthly",
}

// checkOneTimeAction checks a key that acts once for each change of its value. As with generation, 0 is the same as no key.
func (c *checker) checkOneTimeAction(at path, value *string) {
	if *value == "0" {
		*value = ""
	}
	if slices.Contains(switchesAndSchedules, strings.ToLower(*value)) {
		c.Fault(at, `%q reads as a switch or a schedule, but this key acts once for each change of its value; `+
			`write a number or a date, such as 1 or "2026-12", or remove the key`, *value)
	}
}
