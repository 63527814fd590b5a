package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"
)

// These measures add fixed delays to the trivial hosts, for what users wait for on real ones.

const packageSeconds, downloadSeconds, startSeconds = 20, 5, 10

// criticalPath is that of three servers, which join one at a time, and then the agents.
const criticalPath = packageSeconds + downloadSeconds + 4*startSeconds

func (b *bench) onSlowHosts(s stack, measure func() error) error {
	return b.onHosts(s, func() error {
		if _, err := b.hosts("add_delays", strconv.Itoa(packageSeconds), strconv.Itoa(downloadSeconds), strconv.Itoa(startSeconds)); err != nil {
			return err
		}
		return measure()
	})
}

func (b *bench) withDelays() error {
	s := stack{file: "three-servers", agents: 5}
	var keelson, ansible samples
	for range b.rounds {
		err := b.onSlowHosts(s, func() error { return keelson.take(b.up) })
		if err == nil && b.ansible != "" {
			err = b.onSlowHosts(s, func() error { return b.play(&ansible) })
		}
		if err != nil {
			return err
		}
	}
	ratio := keelson.median() / criticalPath
	row("With delays, 3 servers and 5 agents", fmt.Sprint(keelson, " against ", criticalPath, " s"), fmt.Sprintf("%.2f times", ratio), "at most 1.3 times", ratio <= 1.3)
	if len(ansible) > 0 {
		fmt.Printf("| … and k3s-ansible, which installs no package | %s | | | |\n", ansible)
	}
	return b.onSlowHosts(oneServer(1+b.rounds), b.upgrade)
}

// upgrade has one agent for each round.
func (b *bench) upgrade() error {
	later := oneServer(1 + b.rounds)
	later.version = laterVersion
	if err := b.up(); err != nil {
		return err
	}
	if err := b.load("boot", later); err != nil {
		return err
	}
	if _, err := b.hosts("furnish"); err != nil {
		return err
	}
	if err := b.up(); err != nil {
		return err
	}
	cordons, err := b.agentsCordons()
	if err != nil {
		return err
	}
	const most = startSeconds + 5
	longest := slices.Max(cordons).Seconds()
	row("With delays, how long an upgraded agent is cordoned", cordons.String(), fmt.Sprintf("%.3g s at most", longest), fmt.Sprintf("at most %d s", most), longest <= most)
	return nil
}

// agentsCordons returns how long each agent was cordoned, as the trivial K3s has seen it.
func (b *bench) agentsCordons() (cordons samples, _ error) {
	text, err := b.hosts("print_cluster")
	var nodes map[string]struct {
		Role       string
		LastCordon time.Duration
	}
	if err := errors.Join(err, json.Unmarshal([]byte(text), &nodes)); err != nil {
		return nil, err
	}
	for _, node := range nodes {
		if node.Role == "agent" && node.LastCordon > 0 {
			cordons = append(cordons, node.LastCordon)
		}
	}
	if len(cordons) != b.rounds {
		return nil, fmt.Errorf("%d of the %d agents were cordoned and uncordoned", len(cordons), b.rounds)
	}
	return cordons, nil
}
