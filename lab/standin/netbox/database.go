package main

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

const addresses = "ip-addresses"

// fields are those that a request may set, of any kind of object.
type fields struct {
	Name          string       `json:"name,omitzero"`
	EnforceUnique bool         `json:"enforce_unique"`
	Prefix        netip.Prefix `json:"prefix,omitzero"`
	IsPool        bool         `json:"is_pool"`
	Address       netip.Prefix `json:"address,omitzero"`
	DNSName       string       `json:"dns_name"`
	Description   string       `json:"description"`
}

type object struct {
	ID int `json:"id"`
	fields
	// VRF is nil for the global table.
	VRF *object `json:"vrf"`
}

type database struct {
	tables map[string][]*object
	lastID int
}

var notFound = refuse(http.StatusNotFound, "detail", "No object matches the given query.")

func (db *database) find(kind, id string) *object {
	i := slices.IndexFunc(db.tables[kind], func(o *object) bool { return strconv.Itoa(o.ID) == id })
	if i < 0 {
		return nil
	}
	return db.tables[kind][i]
}

// pageSize defaults to 50. A limit of 0 means the maximum.
func pageSize(r *http.Request) int {
	limit, err := strconv.Atoi(r.URL.Query().Get("limit"))
	if err != nil {
		return 50
	}
	return min(cmp.Or(limit, 1000), 1000)
}

// list ignores a filter that it does not know, and filters across all VRFs.
func (db *database) list(r *http.Request) answer {
	query, found := r.URL.Query(), []*object{}
	for _, o := range db.tables[r.PathValue("kind")] {
		switch {
		case query.Has("prefix") && query.Get("prefix") != o.Prefix.String():
		case query.Has("address") && query.Get("address") != o.Address.Addr().String() && query.Get("address") != o.Address.String():
		case !strings.Contains(strings.ToLower(o.Description), strings.ToLower(strings.TrimSpace(query.Get("description__ic")))):
		default:
			found = append(found, o)
		}
	}
	return answer{http.StatusOK, map[string]any{"count": len(found), "results": found[:min(len(found), pageSize(r))]}}
}

func (db *database) create(r *http.Request) answer {
	db.lastID++
	o := &object{ID: db.lastID, fields: fields{EnforceUnique: true}}
	if refusal := db.write(r, o); refusal != nil {
		return *refusal
	}
	db.tables[r.PathValue("kind")] = append(db.tables[r.PathValue("kind")], o)
	return answer{http.StatusCreated, o}
}

func (db *database) update(r *http.Request) answer {
	o := db.find(r.PathValue("kind"), r.PathValue("id"))
	if o == nil {
		return notFound
	}
	if refusal := db.write(r, o); refusal != nil {
		return *refusal
	}
	return answer{http.StatusOK, o}
}

// write applies all fields of a request, or none if one is invalid.
func (db *database) write(r *http.Request, o *object) *answer {
	given := struct {
		fields
		VRF *int `json:"vrf"`
	}{fields: o.fields}
	if err := json.NewDecoder(r.Body).Decode(&given); err != nil {
		return new(refuse(http.StatusBadRequest, "detail", "JSON parse error - "+err.Error()))
	}
	next := object{ID: o.ID, fields: given.fields, VRF: o.VRF}
	if given.VRF != nil {
		if next.VRF = db.find("vrfs", strconv.Itoa(*given.VRF)); next.VRF == nil {
			return new(refuse(http.StatusBadRequest, "vrf", "Related object not found"))
		}
	}
	if len([]rune(next.Description)) > 200 {
		return new(refuse(http.StatusBadRequest, "description", "Ensure this field has no more than 200 characters."))
	}
	isUnique := r.PathValue("kind") == addresses && (next.VRF == nil || next.VRF.EnforceUnique)
	if other := db.recordOf(next.Address.Addr(), next.VRF); isUnique && other != nil && other != o {
		return new(refuse(http.StatusBadRequest, "address", "Duplicate IP address found: "+other.Address.String()))
	}
	*o = next
	return nil
}

func (db *database) recordOf(ip netip.Addr, vrf *object) *object {
	for _, o := range db.tables[addresses] {
		if o.Address.Addr() == ip && o.VRF == vrf {
			return o
		}
	}
	return nil
}

func (db *database) delete(r *http.Request) answer {
	kind := r.PathValue("kind")
	o := db.find(kind, r.PathValue("id"))
	if o == nil {
		return notFound
	}
	db.tables[kind] = slices.DeleteFunc(db.tables[kind], func(other *object) bool { return other == o })
	return answer{status: http.StatusNoContent}
}

// available lists the free addresses. Like NetBox, it includes the gateway, and a pool's first and last address.
func (db *database) available(r *http.Request) answer {
	parent, free := db.find("prefixes", r.PathValue("id")), []fields{}
	if parent == nil {
		return notFound
	}
	prefix := parent.Prefix
	for ip := prefix.Addr(); prefix.Contains(ip) && len(free) < pageSize(r); ip = ip.Next() {
		isEdge := ip == prefix.Addr() || !prefix.Contains(ip.Next())
		if (parent.IsPool || !isEdge) && db.recordOf(ip, parent.VRF) == nil {
			free = append(free, fields{Address: netip.PrefixFrom(ip, prefix.Bits())})
		}
	}
	return answer{http.StatusOK, free}
}
