package main

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"time"
)

type domainQuery struct {
	CompartmentID string `json:"compartmentId"`
}

type domainList struct {
	Domains []domain `json:"availabilityDomains"`
}

type domain struct {
	Name string `json:"name"`
}

// domains are named differently in each tenancy.
func (c caller) domains() (domains []domain) {
	count := 1
	if slices.Contains([]string{"frankfurt", "london", "ashburn", "chicago", "phoenix"}, strings.Split(c.tenancy.Region, "-")[1]) {
		count = 3
	}
	for i := range count {
		domains = append(domains, domain{fmt.Sprintf("%08x:%s-AD-%d", crc32.ChecksumIEEE([]byte(c.tenancyID)), strings.ToUpper(c.tenancy.Region), i+1)})
	}
	return domains
}

func (c caller) checkDomain(name string) error {
	if !slices.Contains(c.domains(), domain{name}) {
		return notFound("the availability domain " + name)
	}
	return nil
}

func (r *request) listDomains(query domainQuery) (domainList, error) {
	if !r.owns(query.CompartmentID) {
		return domainList{}, notFound(query.CompartmentID)
	}
	return domainList{r.domains()}, nil
}

type imageQuery struct {
	CompartmentID string `json:"compartmentId"`
	System        string `json:"operatingSystem"`
	Version       string `json:"operatingSystemVersion"`
	Shape         string `json:"shape"`
	SortOrder     string `json:"sortOrder"`
}

type imageList struct {
	Images []image `json:"images"`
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

// listImages offers the three latest builds of Ubuntu and, newer than those, an image that a user has made of one.
func (r *request) listImages(query imageQuery) (list imageList, _ error) {
	if !r.owns(query.CompartmentID) {
		return list, notFound(query.CompartmentID)
	}
	if query.System != "Canonical Ubuntu" || query.Version != "24.04" {
		return list, nil
	}
	arch := architecture(query.Shape)
	for build := r.NewerImages; build < r.NewerImages+3; build++ {
		date := time.Date(2026, time.Month(1+build), 28, 0, 0, 0, 0, time.UTC).Format("2006.01.02")
		name := strings.Replace("Canonical-Ubuntu-24.04-"+arch+"-"+date+"-0", "amd64-", "", 1)
		list.Images = append(list.Images, image{fmt.Sprintf("ocid1.image.oc1..%sbuild%d", arch, build), name})
	}
	list.Images = append(list.Images, image{"ocid1.image.oc1..custom", "backup-of-a-web-server"})
	if query.SortOrder != "ASC" {
		slices.Reverse(list.Images)
	}
	return list, nil
}
