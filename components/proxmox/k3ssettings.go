package proxmox

// K3sSettings returns the guest's Machine.K3sSettings, without registering the guest.
func (g Guest) K3sSettings() map[string][]string {
	if g.Container == nil {
		return nil
	}
	return g.Container.k3sSettings()
}
