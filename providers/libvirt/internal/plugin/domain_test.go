package plugin

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyAFailureOfKVMLeadsToEmulation(t *testing.T) {
	both := []platform{{"x86_64", kvm}, {"x86_64", emulation}}
	for message, emulates := range map[string]bool{
		"Could not access KVM kernel module: Permission denied":                      true,
		"qemu-system-x86_64: -accel kvm: failed to initialize kvm: Invalid argument": true,
		"qemu-system-x86_64: error: failed to set MSR 0x345 to 0x2000":               true,
		"kvm_init_vcpu: kvm_arch_init_vcpu failed (0): Invalid argument":             true,
		"unsupported configuration: Domain requires KVM, but it is not available":    true,
		"qemu-kvm: cannot set up guest memory 'pc.ram': Cannot allocate memory":      false,
		"Cannot get interface MTU on 'br0': No such device":                          false,
	} {
		err := startWithFallback(t.Context(), both, func(p platform) error {
			if p.engine == kvm {
				return errors.New(message)
			}
			return nil
		})
		assert.Equal(t, emulates, err == nil, message)
	}

	err := startWithFallback(t.Context(), both, func(p platform) error { return errors.New("no /dev/kvm for " + p.engine) })
	assert.EqualError(t, err, "with KVM: no /dev/kvm for kvm; emulated: no /dev/kvm for qemu")
}
