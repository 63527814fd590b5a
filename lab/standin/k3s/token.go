package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"
)

// rotateToken serves `k3s token rotate` in K3s's order: first the files, then the datastore, with no rollback after a failure.
// It reads the old password from cred/passwd, and stores that whole file. Running servers keep the passwords that they started with.
func (s *server) rotateToken(r *http.Request) (any, error) {
	var request struct{ NewToken string }
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		return nil, err
	}
	passwords, err := readPasswd()
	if err != nil {
		return nil, err
	}
	old, agent := passwords["server"], passwords["node"]
	if old == "" {
		return nil, errors.New("server token not found")
	}
	rotated := s.bootstrap
	_, rotated.Password = parseToken(request.NewToken)
	if agent == old && s.config.text("agent-token") == "" {
		agent = rotated.Password
	}
	rotated.Passwd = storedFile{passwdText(rotated.Password, agent), time.Now()}
	token := fmt.Appendf(nil, "K10%s::server:%s\n", caHash(s.ServerCA.Cert), rotated.Password)
	if err := errors.Join(writeFile(passwdFile, rotated.Passwd.Content), writeFile(serverDir+"/token", token)); err != nil {
		return nil, err
	}

	stored, err := listBootstrap(s.datastore())
	if err != nil {
		return nil, err
	}
	oldKey, newKey := bootstrapKey(old), bootstrapKey(rotated.Password)
	if stored[string(oldKey)] == nil && stored[string(newKey)] == nil {
		return nil, errOtherToken
	}
	text := must(json.Marshal(rotated))
	if err := s.datastore().call(http.MethodPost, "/v3/kv/put", object{"key": newKey, "value": text}, nil); err != nil {
		return nil, err
	}
	if old != rotated.Password {
		err = s.datastore().call(http.MethodPost, "/v3/kv/deleterange", object{"key": oldKey}, nil)
	}
	return object{}, cmp.Or(err, writeFile(bootstrapFile, text))
}

func passwdText(server, agent string) []byte {
	var text bytes.Buffer
	_ = csv.NewWriter(&text).WriteAll([][]string{{agent, "node", "node", "k3s:agent"}, {server, "server", "server", "k3s:server"}})
	return text.Bytes()
}

// readPasswd returns the passwords by user.
func readPasswd() (map[string]string, error) {
	text, err := os.ReadFile(passwdFile)
	if err != nil {
		return nil, err
	}
	records, err := csv.NewReader(bytes.NewReader(text)).ReadAll()
	passwords := map[string]string{}
	for _, record := range records {
		if len(record) < 2 {
			return nil, fmt.Errorf("password file '%s' must have at least 2 columns (password, name)", passwdFile)
		}
		passwords[record[1]] = record[0]
	}
	return passwords, err
}

// listBootstrap returns a datastore's bootstrap data by key.
func listBootstrap(datastore *client) (map[string][]byte, error) {
	var found struct{ Kvs []struct{ Key, Value []byte } }
	err := datastore.call(http.MethodPost, "/v3/kv/range", object{"key": []byte("/bootstrap/"), "range_end": []byte("/bootstrap0")}, &found)
	stored := map[string][]byte{}
	for _, pair := range found.Kvs {
		stored[string(pair.Key)] = pair.Value
	}
	return stored, err
}

// serveBootstrap answers from the datastore, or from this server's disk if the token does not match the datastore.
func (s *server) serveBootstrap(*http.Request) (any, error) {
	answer := joinAnswer{s.bootstrap, s.config.shared()}
	if !s.isReady.Load() {
		return answer, nil
	}
	impatient := &client{http: &http.Client{Transport: localEtcd.http.Transport, Timeout: 2 * time.Second}, servers: localEtcd.servers}
	if stored, _ := listBootstrap(impatient); stored[string(bootstrapKey(s.Password))] != nil {
		answer.Bootstrap = bootstrap{}
		return answer, json.Unmarshal(stored[string(bootstrapKey(s.Password))], &answer.Bootstrap)
	}
	return answer, nil
}

// reconcileBootstrap finds the bootstrap data for a password that is new to this member: on the server to join, or else in a
// copy of its own etcd data. K3s does this at every start; the stand-in does it only for a new password.
func (s *server) reconcileBootstrap(ctx context.Context, password string) error {
	var answer joinAnswer
	if s.peer != nil && s.peer.call(http.MethodGet, "/v1-k3s/server-bootstrap", nil, &answer) == nil {
		s.bootstrap = answer.Bootstrap
		return nil
	}
	logf("info", "Starting temporary etcd to reconcile with datastore")
	const clientURL, peerURL = "http://127.0.0.1:2399", "http://127.0.0.1:2400"
	dir := etcdDir + "-tmp"
	defer os.RemoveAll(dir)
	if err := cmp.Or(os.RemoveAll(dir), os.Mkdir(dir, 0o700), os.CopyFS(dir, os.DirFS(etcdDir))); err != nil {
		return err
	}
	p := newProcess(ctx)
	defer p.stop()
	if err := p.start(program{name: "etcd", logName: "etcd-tmp", flags: []string{
		"data-dir=" + dir, "force-new-cluster", "unsafe-no-fsync", "listen-client-urls=" + clientURL, "advertise-client-urls=" + clientURL, "listen-peer-urls=" + peerURL,
	}}); err != nil {
		return err
	}
	keys, err := readStoredBootstrap(p.ctx, newClient(nil, nil, clientURL), password)
	if err != nil {
		return fmt.Errorf("Failed to reconcile with temporary etcd: %w", err) //nolint:staticcheck // K3s's words.
	}
	return json.Unmarshal(keys, &s.bootstrap)
}
