package config

import (
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/keelson/keelson/stacks/config/internal/decode"
)

// In a finding, each error of this file follows the quoted value.

// Secret is a credential. It prints as a placeholder; convert it to a string to use it.
type Secret string

func (Secret) String() string { return "[secret]" }

// GoString keeps the value out of %#v too.
func (s Secret) GoString() string { return s.String() }

// Text is free text, such as a file's content, and is taken exactly as written. It may be a Pulumi secret, so it prints as a placeholder.
type Text string

func (Text) String() string { return "[text]" }

// GoString keeps the value out of %#v too.
func (t Text) GoString() string { return t.String() }

// Size is a number of bytes.
type Size int64

// The units of a Size.
const (
	MiB Size = 1 << 20
	GiB Size = 1 << 30
	TiB Size = 1 << 40
)

const maxSize = 1024 * TiB

var sizePattern = regexp.MustCompile(`^(\d+(?:\.\d+)?) *([a-zA-Z]*)$`)

// UnmarshalText reads sizes such as 512MiB, 2Gi and 1.5 GiB.
func (s *Size) UnmarshalText(text []byte) error {
	match := sizePattern.FindStringSubmatch(string(text))
	if match == nil {
		return errors.New("is not a size; write a number and a unit, such as 512MiB, 1.5GiB or 2TiB")
	}
	number, unit := match[1], strings.TrimSuffix(strings.ToUpper(match[2]), "B")
	scale, known := map[string]Size{"MI": MiB, "GI": GiB, "TI": TiB}[unit]
	amount, _ := strconv.ParseFloat(number, 64)
	bytes := amount * float64(scale)
	switch {
	case amount == 0:
	case match[2] == "":
		return fmt.Errorf("has no unit; write %sMiB or %[1]sGiB", number)
	case unit == "M" || unit == "G" || unit == "T":
		return fmt.Errorf("could count in 1000s or in 1024s; write %s%siB", number, unit)
	case !known:
		return errors.New("has an unknown unit; use MiB, GiB or TiB")
	case bytes > float64(maxSize):
		return fmt.Errorf("is too large; the limit is %s", maxSize)
	case math.Mod(bytes, float64(MiB)) != 0:
		return fmt.Errorf("is not a whole number of MiB; write %.0fMiB", math.Ceil(bytes/float64(MiB)))
	}
	*s = Size(bytes)
	return nil
}

func (s Size) String() string {
	switch {
	case s != 0 && s%TiB == 0:
		return fmt.Sprintf("%dTiB", s/TiB)
	case s != 0 && s%GiB == 0:
		return fmt.Sprintf("%dGiB", s/GiB)
	default:
		return fmt.Sprintf("%dMiB", s/MiB)
	}
}

// Duration is a length of time, such as 90s or 10m.
type Duration time.Duration

// UnmarshalText reads a duration between ten seconds and two hours.
func (d *Duration) UnmarshalText(text []byte) error {
	duration, err := time.ParseDuration(strings.ReplaceAll(string(text), " ", ""))
	if err != nil || duration < 10*time.Second || duration > 2*time.Hour {
		return errors.New("is not a time from 10s to 2h; write a number and a unit, such as 90s or 10m")
	}
	*d = Duration(duration)
	return nil
}

// Address is a node's private address: fixed, left to DHCP or to NetBox, or unset.
type Address struct {
	IP   netip.Addr
	DHCP bool
	// NetBox says that NetBox allocates it. Load then leaves IP unset, and the program fills it in.
	NetBox bool
}

// IsPending reports whether NetBox is still to allocate the address.
func (a Address) IsPending() bool { return a.NetBox && !a.IP.IsValid() }

// isFixed reports whether the machine is told its address.
func (a Address) isFixed() bool { return a.IP.IsValid() || a.NetBox }

// UnmarshalText reads an IPv4 address or "dhcp".
func (a *Address) UnmarshalText(text []byte) (err error) {
	a.DHCP = strings.EqualFold(string(text), "dhcp")
	if !a.DHCP {
		a.IP, err = decode.ParseIP(string(text))
	}
	return err
}

// MAC is a unicast hardware address in lower case, with colons.
type MAC string

// UnmarshalText reads a MAC address in any of the usual notations.
func (m *MAC) UnmarshalText(text []byte) error {
	address, err := net.ParseMAC(string(text))
	if err != nil || len(address) != 6 {
		return errors.New(`is not a MAC address; write six pairs of hex digits in quotes, such as "52:54:00:12:34:56"`)
	}
	if address[0]&1 != 0 {
		return errors.New("is a multicast address; make its first pair even, such as 02 or 52")
	}
	*m = MAC(address.String())
	return nil
}

// parseChoice reads one of a few words in any case. Synonyms map other words for the same thing to a choice.
func parseChoice[T ~string](target *T, text []byte, synonyms map[string]T, choices ...T) error {
	word := strings.ToLower(string(text))
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
		if word == names[i] || synonyms[word] == choice {
			*target = choice
			return nil
		}
	}
	return choiceError(names)
}

type choiceError []string

func (e choiceError) Error() string { return "is not known here; use " + strings.Join(e, " or ") }

// Choices lets the schema and the reference list them.
func (e choiceError) Choices() []string { return e }
