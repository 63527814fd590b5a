package main

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"time"
)

var catalogueRoutes = routes{
	"GET " + coreAPI + "/availabilityDomains": listDomains,
	"GET " + coreAPI + "/images":              listImages,
}

type domain struct {
	Name          string `json:"name"`
	CompartmentID string `json:"compartmentId"`
}

// domains returns the availability domains, whose names differ in each tenancy.
func (c caller) domains() (domains []domain) {
	count := 1
	if slices.Contains([]string{"frankfurt", "london", "ashburn", "chicago", "phoenix"}, strings.Split(c.tenancy.Region, "-")[1]) {
		count = 3
	}
	for i := range count {
		name := fmt.Sprintf("%08x:%s-AD-%d", crc32.ChecksumIEEE([]byte(c.tenancyID)), strings.ToUpper(c.tenancy.Region), i+1)
		domains = append(domains, domain{name, c.tenancyID})
	}
	return domains
}

func (c caller) checkDomain(name string) error {
	if !slices.Contains(c.domains(), domain{name, c.tenancyID}) {
		return notFound(name)
	}
	return nil
}

func listDomains(r *request) (any, error) {
	if compartment := r.query("compartmentId"); !r.owns(compartment) {
		return nil, notFound(compartment)
	}
	return r.domains(), nil
}

type image struct {
	ID          string `json:"id"`
	DisplayName string `json:"displayName"`
}

func architecture(shape string) string {
	if strings.Contains(shape, ".Standard.A") {
		return "aarch64"
	}
	return "amd64"
}

// listImages returns the three latest Ubuntu builds, and a newer custom image that is based on one of them.
func listImages(r *request) (any, error) {
	if compartment := r.query("compartmentId"); !r.owns(compartment) {
		return nil, notFound(compartment)
	}
	images := []image{}
	if r.query("operatingSystem") != "Canonical Ubuntu" || r.query("operatingSystemVersion") != "24.04" {
		return images, nil
	}
	arch := architecture(r.query("shape"))
	for build := r.NewerImages; build < r.NewerImages+3; build++ {
		date := time.Date(2026, time.Month(1+build), 28, 0, 0, 0, 0, time.UTC).Format("2006.01.02")
		name := strings.Replace("Canonical-Ubuntu-24.04-"+arch+"-"+date+"-0", "amd64-", "", 1)
		images = append(images, image{fmt.Sprintf("ocid1.image.oc1..%sbuild%d", arch, build), name})
	}
	images = append(images, image{"ocid1.image.oc1..custom", "backup-of-a-web-server"})
	if r.query("sortOrder") != "ASC" {
		slices.Reverse(images)
	}
	return images, nil
}
