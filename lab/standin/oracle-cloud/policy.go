package main

import (
	"regexp"
	"slices"
	"strings"
	"time"
)

type policy struct {
	resource
	Name        string   `json:"name"`
	Description string   `json:"description"`
	Statements  []string `json:"statements"`
}

var (
	policyName = regexp.MustCompile(`^[\w.-]{1,100}$`)
	definition = regexp.MustCompile(`(?i)^define (tenancy|group) (\w+) as (ocid1\.\S+)$`)
	grant      = regexp.MustCompile(`(?i)^(allow|endorse|admit) group \S+ (of tenancy \S+ )?to (inspect|read|use|manage|associate) [a-z-]+ in (tenancy|compartment)\b`)
)

// resolved returns the grants in lower case, with each alias replaced by what it is defined as.
func (p policy) resolved() (grants []string) {
	var aliases []string
	for _, statement := range p.Statements {
		statement = strings.ToLower(statement)
		if match := definition.FindStringSubmatch(statement); match != nil {
			aliases = append(aliases, match[1]+" "+match[2]+" ", match[1]+" "+match[3]+" ")
		} else {
			grants = append(grants, strings.TrimSpace(strings.NewReplacer(aliases...).Replace(statement+" ")))
		}
	}
	return grants
}

var policies = kind[policy]{
	path: coreAPI + "/policies", ready: "ACTIVE", ended: "DELETED",
	updatable: []string{"description", "statements"},
	uses:      func(in policy) []string { return []string{in.CompartmentID} },
	save: func(r *request, _, in *policy) error {
		if !policyName.MatchString(in.Name) || in.Description == "" || len(in.Statements) == 0 {
			return invalid("a policy needs statements, a description, and a name other than %q", in.Name)
		}
		for id, other := range all[policy](r.cloud) {
			if id != r.id && r.owns(id) && other.Name == in.Name {
				return conflict("the tenancy has a policy called %s", in.Name)
			}
		}
		granting := false
		for _, statement := range in.Statements {
			defines := definition.MatchString(statement)
			if defines && (granting || in.CompartmentID != r.tenancyID) {
				return invalid("%q must come first, in a policy of the root compartment", statement)
			}
			if granting = !defines; granting && !grant.MatchString(statement) {
				return invalid("%q is not a policy statement", statement)
			}
		}
		return nil
	},
}

// grants reports whether an effective policy has the statement, with HERE replaced by the compartment or the whole tenancy.
func (r *request) grants(tenancy, compartment, statement string) bool {
	for id, p := range all[policy](r.cloud) {
		if r.Objects[id].Tenancy != tenancy || time.Since(p.TimeCreated) < r.oracle.policyDelay {
			continue
		}
		for _, place := range []string{"tenancy", "compartment id " + compartment} {
			if slices.Contains(p.resolved(), strings.ToLower(strings.ReplaceAll(statement, "HERE", place))) {
				return true
			}
		}
	}
	return false
}
