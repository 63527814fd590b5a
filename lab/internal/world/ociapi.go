package world

import (
	"context"
	"fmt"
	"os/exec"
	"time"

	"github.com/keelson/keelson/lab/internal/run"
)

const (
	// OracleAddress is where the simulator serves Oracle's API.
	OracleAddress = "198.18.0.19"
	// oracleDomain takes the place of oraclecloud.com. No resolver knows it.
	oracleDomain = "oci.invalid"
)

// OracleCertificate returns the path of the CA certificate that signs the simulator's certificates.
func (w *World) OracleCertificate() string { return w.Path("oci", "authority.pem") }

// ociEnv points Oracle's provider at the simulator. It also works for the official plugin.
func (w *World) ociEnv() []string {
	return []string{"TF_VAR_domain_name_override=" + oracleDomain, "TF_VAR_custom_cert_location=" + w.OracleCertificate()}
}

// startOracle adds a region's host names, and starts the simulator unless it is running.
func (w *World) startOracle(ctx context.Context, region string) error {
	// Oracle's newer services have a label of their own before the domain.
	hosts := fmt.Sprintf("%s iaas.%[2]s.%[3]s identity.%[2]s.oci.%[3]s network-load-balancer-api.%[2]s.oci.%[3]s", OracleAddress, region, oracleDomain)
	if err := addLine(w.Path("etc", "hosts"), hosts); err != nil {
		return err
	}
	isUp := func() bool { return run.Exists(w.OracleCertificate()) }
	if isUp() {
		return nil
	}
	if err := ip(ctx, "", "address replace "+OracleAddress+"/32 dev lo"); err != nil {
		return err
	}
	log := w.Path("oci", "api.log")
	if err := run.Daemon(exec.Command("oracle-cloud", "serve"), log); err != nil {
		return err
	}
	return run.Await(ctx, "the simulator of Oracle Cloud", log, time.Minute, isUp)
}
