package config

import (
	"errors"
	"strings"
)

// OCIBackupPolicy is the name of one of Oracle's backup policies, or the OCID of a tenancy's own.
type OCIBackupPolicy string

// keptBackups holds how many backups each of Oracle's policies keeps in the end: 5 yearly, 12 monthly, 4 weekly and 7 daily ones.
var keptBackups = map[OCIBackupPolicy]int{"bronze": 5 + 12, "silver": 5 + 12 + 4, "gold": 5 + 12 + 4 + 7}

// UnmarshalText reads a name in any case, or an OCID.
func (p *OCIBackupPolicy) UnmarshalText(text []byte) error {
	if name := OCIBackupPolicy(strings.ToLower(string(text))); keptBackups[name] > 0 {
		*p = name
		return nil
	}
	if match := ocid.FindSubmatch(text); match == nil || string(match[1]) != "volumebackuppolicy" {
		return errors.New("is not a backup policy; write bronze, silver or gold, or the OCID of your own, which starts with ocid1.volumebackuppolicy")
	}
	*p = OCIBackupPolicy(text)
	return nil
}

// IsOracles reports whether it is one of the policies that every tenancy has.
func (p OCIBackupPolicy) IsOracles() bool { return keptBackups[p] > 0 }

// backups counts one for a tenancy's own policy, whose schedules the stack file does not show.
func (p OCIBackupPolicy) backups() int {
	if p == "" {
		return 0
	}
	return max(keptBackups[p], 1)
}

func (n *Node) checkBackupPolicy(c *checker, disk string) {
	c.refuse(n.at("dataDisks", disk, "backupPolicy"), n.DataDisks[disk].BackupPolicy != "" && n.Provider != ProviderOCI, "applies only with provider: oci")
}
