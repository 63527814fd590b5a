package config

import (
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// Checks that several sections share.

var dottedDigits = regexp.MustCompile(`^[\d.]+$`)

// checkHost checks a DNS name or IPv4 address, and puts it in lower case.
func (c *checker) checkHost(at path, host *string) {
	*host = strings.TrimSuffix(strings.ToLower(*host), ".")
	if dottedDigits.MatchString(*host) {
		if _, err := netip.ParseAddr(*host); err == nil {
			return
		}
	} else if isDNSName(*host) {
		return
	}
	c.Fault(at, "%q is not a host; write a DNS name or an IPv4 address, without scheme, user or port", hideUserinfo(*host))
}

var userinfo = regexp.MustCompile(`:[^/].*@|://.*@`)

// hideUserinfo masks whatever could be a password in a URL, also in one that does not parse.
func hideUserinfo(text string) string {
	return userinfo.ReplaceAllStringFunc(text, func(match string) string {
		if strings.HasPrefix(match, "://") {
			return "://***@"
		}
		return ":***@"
	})
}

// checkURL checks a URL that is stored unencrypted, and so may hold no password.
func (c *checker) checkURL(at path, text string, schemes ...string) *url.URL {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Host == "" || !slices.Contains(schemes, parsed.Scheme) || strings.Contains(text, " ") {
		c.Fault(at, "%q is not a URL; write one that starts with %s://", hideUserinfo(text), strings.Join(schemes, ":// or "))
		return nil
	}
	if _, hasPassword := parsed.User.Password(); hasPassword || parsed.User != nil && parsed.Scheme != "ssh" {
		c.Fault(at, "%q holds a login, which would be stored unencrypted; remove it from the URL", hideUserinfo(text))
		return nil
	}
	return parsed
}

func (c *checker) checkRange(at path, value, least, most int) {
	if value < least || value > most {
		c.Fault(at, "%d is out of range; use %d to %d", value, least, most)
	}
}

// defaultInt fills in a number that is not given, and checks one that is.
func (c *checker) defaultInt(at path, value **int, fallback, least, most int) {
	if *value == nil {
		*value = &fallback
	}
	c.checkRange(at, **value, least, most)
}

// require reports a missing key. It returns hasValue, so that it can guard the checks of the value.
func (c *checker) require(at path, hasValue bool, remedy string) bool {
	if !hasValue {
		c.Fault(at, "is missing; %s", remedy)
	}
	return hasValue
}

// refuse reports a key that is set and must not be.
func (c *checker) refuse(at path, hasValue bool, reason string) {
	if hasValue {
		c.Fault(at, "%s; remove it", reason)
	}
}

func (c *checker) checkReference(at path, name, what string, known []string) {
	if !slices.Contains(known, name) {
		c.Fault(at, "%q is not %s; use one of: %s", name, what, strings.Join(known, ", "))
	}
}

// checkWholeGiB refuses what a provider that counts in GiB would have to round.
func (c *checker) checkWholeGiB(at path, size Size) {
	if size%GiB != 0 {
		c.Fault(at, "%s is not a whole number of GiB, which this provider counts in; write %s", size, (size/GiB+1)*GiB)
	}
}

var checksumPattern = regexp.MustCompile(`^(?:(?:sha256:)?([0-9a-f]{64})|(?:sha512:)?([0-9a-f]{128}))(?: .*)?$`)

// checkChecksum leaves only the digits, in lower case.
func (c *checker) checkChecksum(at path, checksum *string) {
	if match := checksumPattern.FindStringSubmatch(strings.ToLower(*checksum)); match != nil {
		*checksum = match[1] + match[2]
	} else if *checksum != "" {
		c.Fault(at, "%q is not a checksum; write the 64 hex digits of a SHA-256 or the 128 of a SHA-512", *checksum)
	}
}
