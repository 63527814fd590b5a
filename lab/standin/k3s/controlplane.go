package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
)

const apiServerURL = "https://127.0.0.1:6444"

// programs are the server's child processes. When one ends, all do.
type programs struct {
	ctx     context.Context
	cancel  context.CancelCauseFunc
	running sync.WaitGroup
}

func newPrograms(ctx context.Context) *programs {
	p := &programs{}
	p.ctx, p.cancel = context.WithCancelCause(ctx)
	return p
}

func (p *programs) stop() {
	p.cancel(nil)
	p.running.Wait()
}

func logFile(program string) string { return serverDir + "/" + program + ".log" }

// start runs a program with flags, of which the later ones win. explain makes an error of the end of its log.
func (p *programs) start(name string, flags []string, explain func(lastWords string) error) error {
	output, err := os.Create(logFile(name))
	if err != nil {
		return err
	}
	defer output.Close()
	command := exec.CommandContext(p.ctx, toolsDir+"/"+name)
	for _, flag := range flags {
		command.Args = append(command.Args, "--"+flag)
	}
	// Collecting garbage less often spares an emulated processor.
	command.Env = append(os.Environ(), "GOGC=300", "GOMEMLIMIT=512MiB")
	command.Stdout, command.Stderr = output, output
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := command.Start(); err != nil {
		return err
	}
	p.running.Go(func() {
		err := command.Wait()
		text, _ := os.ReadFile(logFile(name))
		lastWords := string(text[max(0, len(text)-4000):])
		if explain != nil {
			p.cancel(cmp.Or(explain(lastWords), fmt.Errorf("%s exited: %w", name, cmp.Or(err, errors.New("status 0")))))
		}
		p.cancel(fmt.Errorf("%s exited: %s", name, lastWords[max(0, len(lastWords)-300):]))
	})
	return nil
}

func (s *server) startControlPlane(p *programs, admin keyPair) error {
	const dir = serverDir + "/tls/"
	serving := s.ServerCA.issueServer("127.0.0.1")
	for name, content := range map[string][]byte{
		"server-ca.crt": s.ServerCA.Cert, "client-ca.crt": s.ClientCA.Cert, "service.key": s.ServiceAccounts.Key,
		"serving.crt": serving.Cert, "serving.key": serving.Key, "admin.kubeconfig": kubeconfig(apiServerURL, s.ServerCA.Cert, admin),
	} {
		if err := writeFile(dir+name, content); err != nil {
			return err
		}
	}
	// K3s logs each program's flags, whatever they hold.
	log.Printf("Running kube-apiserver %v", s.config["kube-apiserver-arg"])
	if err := p.start("kube-apiserver", append([]string{
		"bind-address=127.0.0.1", "secure-port=6444", "advertise-address=" + s.config.text("node-ip"),
		"etcd-servers=" + etcdURL("127.0.0.1"), "service-cluster-ip-range=" + cmp.Or(s.config.text("service-cidr"), "10.43.0.0/16"),
		"tls-cert-file=" + dir + "serving.crt", "tls-private-key-file=" + dir + "serving.key", "client-ca-file=" + dir + "client-ca.crt",
		"service-account-key-file=" + dir + "service.key", "service-account-signing-key-file=" + dir + "service.key",
		"service-account-issuer=https://kubernetes.default.svc.cluster.local",
		"requestheader-client-ca-file=" + dir + "server-ca.crt", "requestheader-allowed-names=" + frontProxyUser,
		"requestheader-username-headers=" + userHeader, "requestheader-group-headers=" + groupHeader,
		"authorization-mode=Node,RBAC", "enable-admission-plugins=NodeRestriction", "anonymous-auth=false", "allow-privileged=true",
	}, s.config["kube-apiserver-arg"]...), nil); err != nil {
		return err
	}
	if err := until(p.ctx, "see the API server ready", func() error {
		if s.api.call(http.MethodGet, "/readyz", nil, nil) != nil {
			return errors.New("not yet")
		}
		return nil
	}); err != nil {
		return err
	}

	leases := leaseFlags(p.ctx)
	common := func(flags ...string) []string {
		return slices.Concat([]string{"kubeconfig=" + dir + "admin.kubeconfig", "secure-port=0"}, leases, flags)
	}
	return cmp.Or(
		p.start("kube-controller-manager", append(common(
			"service-account-private-key-file="+dir+"service.key", "root-ca-file="+dir+"server-ca.crt",
			"allocate-node-cidrs=true", "cluster-cidr="+cmp.Or(s.config.text("cluster-cidr"), "10.42.0.0/16"),
		), s.config["kube-controller-manager-arg"]...), nil),
		p.start("kube-scheduler", common(s.config["kube-scheduler-arg"]...), nil))
}

// leaseFlags sizes the leaders' leases to outlast the machine's pauses. A longer lease delays the next leader, so
// only an emulated machine, which can stall for a minute on a busy host, gets the long one.
func leaseFlags(ctx context.Context) []string {
	// On bare metal the command fails, and prints "none".
	kind, _ := exec.CommandContext(ctx, "systemd-detect-virt").Output()
	if strings.TrimSpace(string(kind)) == "qemu" {
		return []string{"leader-elect-lease-duration=120s", "leader-elect-renew-deadline=110s"}
	}
	return []string{"leader-elect-lease-duration=30s", "leader-elect-renew-deadline=25s"}
}
