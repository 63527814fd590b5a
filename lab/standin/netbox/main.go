// Command netbox stands in for the part of NetBox's REST API that holds VRFs, prefixes and IP addresses. It follows NetBox 4.7.
//
// Its argument is the address to listen on. It takes the two tokens in ADMIN_TOKEN and STACK_TOKEN.
package main

import (
	"encoding/json"
	"log"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
)

// answer is a status, and a body that is sent as JSON.
type answer struct {
	status int
	body   any
}

func refuse(status int, field, reason string) answer {
	if field == "detail" {
		return answer{status, map[string]string{field: reason}}
	}
	return answer{status, map[string][]string{field: {reason}}}
}

func main() {
	tokens := []string{os.Getenv("ADMIN_TOKEN"), os.Getenv("STACK_TOKEN")}
	db, mux := &database{tables: map[string][]*object{}}, http.NewServeMux()
	var lock sync.Mutex
	for pattern, handle := range map[string]func(*http.Request) answer{
		"GET /api/ipam/{kind}/{$}":                      db.list,
		"POST /api/ipam/{kind}/{$}":                     db.create,
		"PATCH /api/ipam/{kind}/{id}/{$}":               db.update,
		"DELETE /api/ipam/{kind}/{id}/{$}":              db.delete,
		"GET /api/ipam/prefixes/{id}/available-ips/{$}": db.available,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			lock.Lock()
			defer lock.Unlock()
			result := refuse(http.StatusForbidden, "detail", "Invalid token")
			if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); (scheme == "Token" || scheme == "Bearer") && slices.Contains(tokens, token) {
				result = handle(r)
			}
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(result.status)
			if result.body != nil {
				_ = json.NewEncoder(w).Encode(result.body) // The client may have been killed.
			}
		})
	}
	log.Fatal((&http.Server{Addr: os.Args[1], Handler: mux, ReadHeaderTimeout: time.Minute}).ListenAndServe())
}
