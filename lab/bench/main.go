// Command bench measures Keelson in the lab, beside k3s-ansible, and prints a table. docs/performance.md has the method.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"time"
)

// bench is one run. It works in the lab module of a checkout that has been built.
type bench struct {
	ctx    context.Context
	rounds int
	// ansible is a checkout of k3s-io/k3s-ansible, or empty.
	ansible string
	// dir holds the stand-ins and the lab.
	dir string
	// profiles is a folder for the engine's profile and events of each update, or empty.
	profiles string
	updates  int
}

func main() {
	var b bench
	flag.IntVar(&b.rounds, "rounds", 3, "how often to take each measure")
	flag.StringVar(&b.ansible, "ansible", "", "the absolute path of a checkout of k3s-io/k3s-ansible")
	flag.StringVar(&b.profiles, "profiles", "", "the absolute path of a folder for the engine's CPU profile and events of each update")
	only := flag.String("only", "", "a pattern for the groups to run: check, previews, settled, installs, delays, growth")
	flag.Parse()
	if err := b.run(*only); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func (b *bench) run(only string) (err error) {
	wanted, err := regexp.Compile(only)
	if err != nil || b.rounds < 1 {
		return fmt.Errorf("-only %q must be a regular expression, and -rounds %d at least 1", only, b.rounds)
	}
	var stop func()
	b.ctx, stop = signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if b.dir, err = os.MkdirTemp("", "bench"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	if err := b.buildStandIns(); err != nil {
		return err
	}
	fmt.Println("| Measure | Medians | Result | Target | |\n|---|---|---|---|---|")
	for _, group := range []struct {
		name    string
		measure func() error
	}{
		{"check", b.check}, {"previews", b.emptyPreviews}, {"settled", b.settledPreviews},
		{"installs", b.installs}, {"delays", b.withDelays}, {"growth", b.growth},
	} {
		if !wanted.MatchString(group.name) {
			continue
		}
		if err := group.measure(); err != nil {
			return fmt.Errorf("%s: %w", group.name, err)
		}
	}
	return nil
}

// samples are the times of one measure.
type samples []time.Duration

func (s *samples) take(action func() error) error {
	started := time.Now()
	err := action()
	*s = append(*s, time.Since(started))
	return err
}

func (s samples) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]).Seconds() / 2
}

func (s samples) String() string { return fmt.Sprintf("%.3g s", s.median()) }

func (b *bench) repeat(action func() error) (s samples, err error) {
	for len(s) < b.rounds && err == nil {
		err = s.take(action)
	}
	return s, err
}

func row(measure, medians, result, target string, holds bool) {
	fmt.Printf("| %s | %s | %s | %s | %s |\n", measure, medians, result, target, map[bool]string{true: "met", false: "**missed**"}[holds])
}

func ratioRow(measure string, large, small samples, most float64) {
	ratio := large.median() / small.median()
	row(measure, fmt.Sprint(large, " against ", small), fmt.Sprintf("%.1f times", ratio), fmt.Sprintf("at most %g times", most), ratio <= most)
}

func shareRow(measure string, keelson, ansible samples, parts float64) {
	if len(ansible) == 0 {
		fmt.Printf("| %s | %s | | at most 1/%g of k3s-ansible | not compared |\n", measure, keelson, parts)
		return
	}
	ratio := ansible.median() / keelson.median()
	row(measure, fmt.Sprint(keelson, "; k3s-ansible ", ansible), fmt.Sprintf("1/%.1f", ratio), fmt.Sprintf("at most 1/%g", parts), ratio >= parts)
}
