package decode

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

// In a finding, each error of this file follows the quoted value.

var paddedOctet = regexp.MustCompile(`(^|\.)0\d`)

// ParseIP reads an IPv4 address that a host can have.
func ParseIP(text string) (netip.Addr, error) {
	ip, err := netip.ParseAddr(text)
	if prefix, prefixErr := netip.ParsePrefix(text); prefixErr == nil {
		return netip.Addr{}, fmt.Errorf("has a prefix length; write %s alone", prefix.Addr())
	}
	switch {
	case err != nil && paddedOctet.MatchString(text):
		return netip.Addr{}, errors.New("has leading zeros, which some programs read as octal; remove them")
	case err != nil || !ip.Is4():
		return netip.Addr{}, errors.New("is not an IPv4 address; write one such as 192.168.1.10")
	case !ip.IsGlobalUnicast():
		return netip.Addr{}, errors.New("is a loopback, link-local or multicast address; use one that other hosts can reach")
	}
	return ip, nil
}

func parseRange(text string) (netip.Prefix, error) {
	prefix, err := netip.ParsePrefix(text)
	switch {
	case err != nil || !prefix.Addr().Is4():
		return netip.Prefix{}, errors.New("is not an IPv4 range; write one such as 192.168.1.0/24, or /32 for one address")
	case prefix != prefix.Masked():
		return netip.Prefix{}, fmt.Errorf("is an address inside a range; write the range itself: %s", prefix.Masked())
	}
	return prefix, nil
}

// parseInt reads a number as YAML has passed it on. typed is how the file spells it, if that is known.
func parseInt(text, typed string) (int, error) {
	number, err := strconv.Atoi(text)
	if errors.Is(err, strconv.ErrRange) {
		return 0, errors.New("is too large; write a smaller number")
	}
	if err != nil {
		return 0, errors.New("is not a whole number; write digits only")
	}
	if decimal, err := strconv.Atoi(typed); err == nil && decimal != number {
		return 0, fmt.Errorf("is what YAML reads %s as, since a leading zero means octal; write %d", typed, decimal)
	}
	return number, nil
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, errors.New("is not a boolean; write true or false")
}
