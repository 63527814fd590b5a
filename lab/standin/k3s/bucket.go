package main

import (
	"encoding/xml"
	"net/http"
	"net/url"
	"os"
	"path"
)

// bucket is a folder in the lab's object store, which takes the keys as a plain login.
type bucket struct {
	store        *client
	name, folder string
}

func (s settings) bucket() bucket {
	scheme := "https://"
	if s.isOn("etcd-s3-insecure") {
		scheme = "http://"
	}
	store := newClient(nil, nil, scheme+s.text("etcd-s3-endpoint"))
	store.user, store.password = s.text("etcd-s3-access-key"), s.text("etcd-s3-secret-key")
	return bucket{store: store, name: s.text("etcd-s3-bucket"), folder: s.text("etcd-s3-folder")}
}

func (b bucket) upload(file string) error {
	content, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	return b.store.call(http.MethodPut, path.Join("/", b.name, b.folder, path.Base(file)), content, nil)
}

func (b bucket) download(name, file string) error {
	var content []byte
	if err := b.store.call(http.MethodGet, path.Join("/", b.name, b.folder, name), nil, &content); err != nil {
		return err
	}
	return writeFile(file, content)
}

// prune goes by the prefix alone, whichever server or cluster has written a snapshot.
func (b bucket) prune(prefix string, keep int) error {
	query := url.Values{"list-type": {"2"}, "prefix": {path.Join("/", b.folder, prefix)[1:]}}
	var answer []byte
	if err := b.store.call(http.MethodGet, "/"+b.name+"?"+query.Encode(), nil, &answer); err != nil {
		return err
	}
	var listing struct {
		Keys []string `xml:"Contents>Key"`
	}
	if err := xml.Unmarshal(answer, &listing); err != nil {
		return err
	}
	for _, key := range expired(listing.Keys, keep) {
		if err := b.store.call(http.MethodDelete, path.Join("/", b.name, key), nil, nil); err != nil {
			return err
		}
	}
	return nil
}
