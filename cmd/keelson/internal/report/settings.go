package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// setting is an input of a machine that may be shown. It holds names and numbers, and never a credential.
type setting struct {
	label, path string
	// fields are shown of a block, or of each block in a list.
	fields []string
	// byDefault is the value of a machine that does not set it.
	byDefault string
}

func proxmoxSettings(interfaces string, own ...setting) []setting {
	return append(own,
		setting{label: "MTU", path: interfaces + "[0].mtu"},
		setting{label: "search domain", path: "initialization.dns.domain"},
		setting{label: "tags", path: "tags"},
		setting{label: "pool", path: "poolId"},
		setting{label: "start order", path: "startup", fields: []string{"order", "upDelay", "downDelay"}})
}

// settings holds the settings by resource type.
var settings = map[string][]setting{
	"proxmoxve:index/vmLegacy:VmLegacy": slices.Concat(proxmoxSettings("networkDevices",
		setting{label: "CPU type", path: "cpu.type", byDefault: "x86-64-v2-AES"},
		setting{label: "machine type", path: "machine"},
		setting{label: "firmware", path: "bios", byDefault: "seabios"},
		setting{label: "PCI devices", path: "hostpcis", fields: []string{"mapping", "id"}},
		setting{label: "USB devices", path: "usbs", fields: []string{"mapping", "host"}},
	), extraInterfaces("networkDevices")),
	"proxmoxve:index/containerLegacy:ContainerLegacy": slices.Concat(proxmoxSettings("networkInterfaces"), extraInterfaces("networkInterfaces")),
}

func extraInterfaces(interfaces string) (list []setting) {
	const most = 7
	for slot := 1; slot <= most; slot++ {
		name := fmt.Sprint("eth", slot)
		list = append(list,
			setting{label: name, path: fmt.Sprintf("%s[%d]", interfaces, slot), fields: []string{"bridge", "vlanId", "mtu", "firewall"}},
			setting{label: "address of " + name, path: fmt.Sprintf("initialization.ipConfigs[%d].ipv4.address", slot)})
	}
	return list
}

// changedSettings lists the settings that are new or that change, and the template of a VM that is to be cloned.
func (s step) changedSettings() (parts []string) {
	ofType, hasSettings := settings[s.URN.Type().String()]
	if !hasSettings {
		return nil
	}
	if template := formatSetting(lookUp(s.NewState.Inputs, "clone.vmId"), nil); template != "" && s.Op != update {
		parts = append(parts, "template "+code(template))
	}
	for _, setting := range ofType {
		from, to := setting.in(s.OldState), setting.in(s.NewState)
		switch {
		case cmp.Or(from, setting.byDefault) == cmp.Or(to, setting.byDefault):
		case s.hidesSettings:
			parts = append(parts, setting.label+" (value hidden)")
		case from == "":
			parts = append(parts, setting.label+" "+code(to))
		case to == "":
			parts = append(parts, "no "+setting.label+" (was "+code(from)+")")
		default:
			parts = append(parts, setting.label+" "+code(from)+" → "+code(to))
		}
	}
	return parts
}

// newSettings ends the line of a machine that is replaced. The engine names no reason for what only its trigger holds, such as the firmware.
func (s step) newSettings() string {
	if parts := s.changedSettings(); parts != nil {
		return "; the new one has " + strings.Join(parts, ", ")
	}
	return ""
}

func (s setting) in(state *state) string {
	return formatSetting(lookUp(state.Inputs, s.path), s.fields)
}

// formatSetting leaves out what is empty or off. In a block, it labels flags and each number but the first.
func formatSetting(value any, fields []string) string {
	var parts []string
	switch value := value.(type) {
	case nil:
	case []any:
		for _, item := range value {
			parts = append(parts, formatSetting(item, fields))
		}
		return strings.Join(parts, ", ")
	case map[string]any:
		for i, field := range fields {
			switch its := value[field].(type) {
			case string:
				parts = append(parts, its)
			case float64:
				if i == 0 {
					parts = append(parts, fmt.Sprint(its))
				} else if its > 0 {
					parts = append(parts, fmt.Sprint(field, "=", its))
				}
			case bool:
				if its {
					parts = append(parts, field)
				}
			}
		}
	case float64:
		if value != 0 {
			return strconv.FormatFloat(value, 'f', -1, 64)
		}
	default:
		return fmt.Sprint(value)
	}
	return strings.TrimSpace(strings.Join(parts, " "))
}
