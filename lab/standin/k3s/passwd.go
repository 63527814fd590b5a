package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"time"
)

// clockSkew is how much newer than the datastore's copy a file may be, and still be overwritten.
const clockSkew = 3 * time.Second

var passwdFile = serverDir + "/cred/passwd"

// storedFile is the datastore's copy of a file.
type storedFile struct {
	Content   []byte
	Timestamp time.Time
}

// passwd returns the content of cred/passwd for this server's settings: the server's and the agents' login.
func (s *server) passwd() []byte {
	return passwdText(s.Password, s.agentPassword())
}

// checkPasswd refuses a file that is newer than the datastore's copy and differs from it. Each start writes agent-token to the file
// but not to the datastore. So a changed agent-token works for one start, and the next start fails.
func (s *server) checkPasswd() error {
	content, err := os.ReadFile(passwdFile)
	info, statErr := os.Stat(passwdFile)
	if err != nil || statErr != nil || bytes.Equal(content, s.Passwd.Content) {
		return nil //nolint:nilerr // A missing file is recreated.
	}
	if info.ModTime().Sub(s.Passwd.Timestamp) < clockSkew {
		return nil
	}
	const remedy = "Remove the file(s) from disk and restart to be recreated from datastore."
	return fmt.Errorf("%s newer than datastore and could cause a cluster outage. %s", passwdFile, remedy)
}

// writeTokens links node-token to the server's token, and agent-token too unless the agents have their own.
func (s *server) writeTokens() error {
	tokenFor := func(user, password string) []byte {
		return fmt.Appendf(nil, "K10%s::%s:%s\n", caHash(s.ServerCA.Cert), user, password)
	}
	link := func(name string) error {
		return errors.Join(os.RemoveAll(serverDir+"/"+name), os.Symlink(serverDir+"/token", serverDir+"/"+name))
	}
	err := errors.Join(writeFile(serverDir+"/token", tokenFor("server", s.Password)), link("node-token"))
	if onDisk, _ := os.ReadFile(passwdFile); !bytes.Equal(onDisk, s.passwd()) {
		err = errors.Join(err, writeFile(passwdFile, s.passwd()))
	}
	if s.config.text("agent-token") == "" {
		return errors.Join(err, link("agent-token"))
	}
	return errors.Join(err, writeFile(serverDir+"/agent-token", tokenFor("node", s.agentPassword())))
}
