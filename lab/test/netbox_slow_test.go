//go:build lab && slow

package test

import "testing"

func TestSlowRealNetBox(t *testing.T) { testNetBox(t, "real") }

func TestSlowProxmoxHardwareWithRealNetBox(t *testing.T) { testHardwareWithNetBox(t, "real") }
