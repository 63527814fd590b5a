package main

import (
	"cmp"
	_ "embed"
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
)

// These measures run on hosts, with the trivial K3s.

//go:embed hosts.sh
var hostsScript string

// hosts calls a function of hosts.sh.
func (b *bench) hosts(args ...string) (string, error) {
	return b.operator(append([]string{"bash", "-c", hostsScript, "hosts", b.dir + "/bin"}, args...)...)
}

// onHosts measures on new hosts.
func (b *bench) onHosts(s stack, measure func() error) error {
	return b.inLab("boot", s, func() error {
		if _, err := b.hosts("furnish"); err != nil {
			return err
		}
		return measure()
	})
}

var address = regexp.MustCompile(`\d+(\.\d+){3}`)

// dialled returns the hosts that an action opened SSH connections to.
func (b *bench) dialled(action func() error) ([]string, error) {
	_, err := b.hosts("watch_ssh")
	if err = cmp.Or(err, action()); err != nil {
		return nil, err
	}
	listing, err := b.hosts("list_ssh")
	return address.FindAllString(listing, -1), err
}

// install is what is measured at one size.
type install struct {
	first, again, ansibleFirst, ansibleAgain samples
	dialledAgain                             []string
	stateBytes                               int
}

func (b *bench) installWithKeelson(in *install) error {
	if err := in.first.take(b.up); err != nil {
		return err
	}
	dialled, err := b.dialled(func() error { return in.again.take(b.up) })
	if err != nil {
		return err
	}
	in.dialledAgain = append(in.dialledAgain, dialled...)
	size, err := b.operator("stat", "-c", "%s", "../state/.pulumi/stacks/keelson/bench.json")
	if err == nil {
		in.stateBytes, err = strconv.Atoi(size)
	}
	return err
}

// play runs k3s-ansible once for each of the samples, on the same hosts.
func (b *bench) play(runs ...*samples) error {
	playbook, err := exec.LookPath("ansible-playbook")
	if err != nil {
		return err
	}
	if _, err := b.hosts("furnish_for_ansible"); err != nil {
		return err
	}
	for _, times := range runs {
		if err := times.take(func() error {
			_, err := b.hosts("play", playbook, b.ansible)
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) installs() error {
	results := map[int]*install{3: {}, 20: {}}
	for _, count := range []int{3, 20} {
		in := results[count]
		for range b.rounds {
			err := b.onHosts(oneServer(count), func() error { return b.installWithKeelson(in) })
			if err == nil && b.ansible != "" {
				err = b.onHosts(oneServer(count), func() error { return b.play(&in.ansibleFirst, &in.ansibleAgain) })
			}
			if err != nil {
				return err
			}
		}
		shareRow(fmt.Sprintf("First install, %d hosts", count), in.first, in.ansibleFirst, 10)
		shareRow(fmt.Sprintf("Nothing to change, %d hosts", count), in.again, in.ansibleAgain, map[int]float64{3: 35, 20: 57}[count])
		row("… and the hosts that it dials", "", strconv.Itoa(len(in.dialledAgain)), "none", len(in.dialledAgain) == 0)
	}
	perWorker := float64(results[20].stateBytes-results[3].stateBytes) / 17 / 1000
	row("State per worker", "", fmt.Sprintf("%.1f kB", perWorker), "at most 45 kB", perWorker <= 45)
	return nil
}

// firstUps times the first update on new hosts. Afterwards, which may be nil, runs on the cluster of the last round.
func (b *bench) firstUps(count int, afterwards func() error) (times samples, err error) {
	for len(times) < b.rounds && err == nil {
		err = b.onHosts(oneServer(count), func() error {
			if err := times.take(b.up); err != nil || afterwards == nil || len(times) < b.rounds {
				return err
			}
			return afterwards()
		})
	}
	return times, err
}

func (b *bench) growth() error {
	small, err := b.firstUps(20, b.addWorker)
	if err != nil {
		return err
	}
	large, err := b.firstUps(100, nil)
	if err == nil {
		ratioRow("First install, 100 hosts against 20", large, small, 7)
	}
	return err
}

func (b *bench) addWorker() error {
	if err := b.load("boot", oneServer(21)); err != nil {
		return err
	}
	if _, err := b.hosts("furnish"); err != nil {
		return err
	}
	var took samples
	dialled, err := b.dialled(func() error { return took.take(b.up) })
	if err == nil {
		row("One worker added to 20 hosts", took.String(), "dials "+strings.Join(dialled, " and "), "it and one server", len(dialled) == 2)
	}
	return err
}
