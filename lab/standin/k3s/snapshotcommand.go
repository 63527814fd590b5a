package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

// `k3s etcd-snapshot` only sends a request to a running server, with the password in server/token.

// snapshotRequest carries the command's own snapshot settings, which take the place of the server's.
type snapshotRequest struct {
	Operation string
	Name      string
	Settings  settings
}

type snapshotAnswer struct {
	Created []string
	Listed  []listedSnapshot
}

type listedSnapshot struct {
	Location string
	Size     int64
	Created  time.Time
}

func isSnapshotFlag(flag string) bool {
	return strings.HasPrefix(flag, "etcd-s3") || slices.Contains([]string{"etcd-snapshot-dir", "etcd-snapshot-compress", "etcd-snapshot-retention"}, flag)
}

func snapshotCommand(args []string) error {
	inFiles, inArgs, err := readOptions(configDir, args)
	if err != nil || len(args) == 0 {
		return cmp.Or(err, errors.New("no such command: etcd-snapshot"))
	}
	for _, o := range inArgs {
		if !isSnapshotFlag(o.flag) && !slices.Contains([]string{"name", "etcd-server", "data-dir"}, o.flag) {
			return undefinedFlag(o.flag)
		}
	}
	config := newSettings(append(inFiles, inArgs...))
	token, err := os.ReadFile(serverDir + "/token")
	if err != nil {
		return err
	}
	server, _, err := newTokenClient([]string{cmp.Or(config.text("etcd-server"), supervisorURL)}, strings.TrimSpace(string(token)), "server")
	if err != nil {
		return err
	}
	server.http.Timeout = 2 * time.Minute
	request := snapshotRequest{Operation: args[0], Name: cmp.Or(config.text("name"), "on-demand"), Settings: config}
	maps.DeleteFunc(config, func(flag string, _ []string) bool { return !isSnapshotFlag(flag) })
	var answer snapshotAnswer
	if err := server.call(http.MethodPost, "/db/snapshot", request, &answer); err != nil {
		return fmt.Errorf("see server log for details: %w", err)
	}
	for _, name := range answer.Created {
		logf("info", "Snapshot %s saved.", name)
	}
	if request.Operation == "ls" || request.Operation == "list" {
		return printSnapshots(answer.Listed)
	}
	return nil
}

func printSnapshots(listed []listedSnapshot) error {
	slices.SortStableFunc(listed, func(a, b listedSnapshot) int { return a.Created.Compare(b.Created) })
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 1, ' ', 0)
	fmt.Fprintln(table, "Name\tLocation\tSize\tCreated")
	for _, s := range listed {
		fmt.Fprintf(table, "%s\t%s\t%d\t%s\n", path.Base(s.Location), s.Location, s.Size, s.Created.Format(time.RFC3339))
	}
	return table.Flush()
}

func (s *server) serveSnapshots(r *http.Request) (any, error) {
	var request snapshotRequest
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		return nil, err
	}
	config := maps.Clone(s.config)
	maps.Copy(config, request.Settings)
	config["etcd-s3"] = request.Settings["etcd-s3"]
	// Unlike a scheduled snapshot, a requested one fails entirely if the bucket is unavailable.
	if config.isOn("etcd-s3") {
		if _, err := config.openBucket(); err != nil {
			return nil, err
		}
	}
	return config.answer(r.Context(), request)
}

func (s settings) answer(ctx context.Context, request snapshotRequest) (answer snapshotAnswer, err error) {
	keep, err := s.retention()
	if err != nil {
		return answer, err
	}
	switch request.Operation {
	case "save":
		// The command disables local pruning, but still prunes the bucket.
		answer.Created, err = s.saveAndPrune(ctx, request.Name, retention{bucket: keep.bucket})
	case "prune":
		err = s.prune(request.Name, keep)
	case "ls", "list":
		answer.Listed, err = s.listSnapshots()
	default:
		err = errors.New("invalid snapshot operation")
	}
	return answer, err
}

func (s settings) listSnapshots() (listed []listedSnapshot, _ error) {
	dir, err := s.snapshotDir()
	if err != nil {
		return nil, err
	}
	files, _ := filepath.Glob(dir + "/*")
	for _, file := range files {
		if info, err := os.Stat(file); err == nil {
			listed = append(listed, listedSnapshot{"file://" + file, info.Size(), createdAt(file, info.ModTime())})
		}
	}
	if !s.isOn("etcd-s3") {
		return listed, nil
	}
	b, err := s.openBucket()
	if err != nil {
		return nil, err
	}
	objects, err := b.List(b.key(""))
	for _, object := range objects {
		listed = append(listed, listedSnapshot{"s3://" + path.Join(b.Name, object.Key), object.Size, createdAt(object.Key, object.LastModified)})
	}
	return listed, err
}
