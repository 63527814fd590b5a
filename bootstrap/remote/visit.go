package remote

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"strconv"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/keelson/keelson/internal/loginfault"
)

//go:embed visit.sh
var visitSource string

// VisitArgs describes a login by the program itself. The command plugin cannot say why its own fails, nor which key it was shown.
type VisitArgs struct {
	Login Login
	// Patience is about how long to keep trying a host that does not answer.
	Patience time.Duration
	// IsStarting also waits out a login that is denied: sshd starts before cloud-init has added the key.
	IsStarting bool
	// Source may define functions on_visit_*, which report results and change nothing. They run without privileges, and Values are theirs.
	Source string
	Values map[string]string
}

// Visit is the result of a login that the program makes itself.
type Visit struct {
	// HostKey is a line as in authorized_keys. Without a pinned key, it is of a kind that the command plugin can check.
	HostKey string
	// ClockOffset is how far the host's clock is ahead of this machine's.
	ClockOffset time.Duration
	// Results are those of the Source.
	Results map[string]string
	// Fault says why no step can run although the login works. It is nil where one can.
	Fault error
}

// The pauses between attempts grow from the first to the longest.
const firstPause, longestPause = 500 * time.Millisecond, 5 * time.Second

// Visit logs in, and retries until that works or the failure is permanent. An error names the cause and the remedy.
func (g *Gate) Visit(ctx context.Context, args VisitArgs) (visit Visit, err error) {
	g.retry(ctx, args.Patience, args.IsStarting, func() error {
		visit, err = g.visitOnce(ctx, args)
		return cmp.Or(err, visit.Fault)
	})
	return visit, err
}

// retry repeats an attempt for about as long as patience, unless its failure is of a kind that lasts.
// A host that turns connections away gets at least one attempt after a quiet time.
func (g *Gate) retry(ctx context.Context, patience time.Duration, isStarting bool, attempt func() error) {
	// For this long, a refused connection may mean that sshd is not up yet. After that it may be a rate limit.
	grace := 3 * time.Second
	if isStarting {
		grace = time.Minute
	}
	deadline, pause := time.Now().Add(patience), firstPause
	lastOtherOutcome, hasPaused := time.Now(), false
	for {
		err := attempt()
		var fault loginfault.Fault
		errors.As(err, &fault)
		isLasting := errors.Is(err, ErrHostKey) || fault.Kind == loginfault.Local || fault.Kind == loginfault.Denied && !isStarting
		isTurnedAway, isOverdue := fault.Kind == loginfault.TurnedAway, time.Now().After(deadline)
		if err == nil || isLasting || isOverdue && (hasPaused || !isTurnedAway) {
			return
		}
		wait := pause
		if !isTurnedAway {
			lastOtherOutcome = time.Now()
		} else if isOverdue || time.Since(lastOtherOutcome) > grace {
			wait, hasPaused = g.quietTime(), true
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		pause = min(2*pause, longestPause)
	}
}

func (g *Gate) visitOnce(ctx context.Context, args VisitArgs) (Visit, error) {
	l := args.Login
	defer g.enter(ctx, l)()
	// Ending the context closes every connection, which also ends a handshake or a command that hangs.
	ctx, cancel := context.WithTimeout(ctx, 6*dialSeconds*time.Second)
	defer cancel()
	client, bastion, shown, err := l.logIn(ctx)
	if err != nil {
		return Visit{}, err
	}
	if bastion != nil && g.isFirstLoginTo(l.Proxy.address()) {
		// A bastion need not run commands at all.
		output, _ := ask(bastion, VisitArgs{})
		g.noteLimit(l.Proxy.address(), output)
	}
	visit := Visit{HostKey: shown}
	// The output tells how far the script has come.
	output, _ := ask(client, args)
	visit.Results = results(output)
	g.noteLimit(l.address(), output)

	seconds, clockErr := strconv.ParseInt(visit.Results["clock"], 10, 64)
	sudoSaid, sudoFails := visit.Results["sudo"]
	switch {
	case clockErr != nil && ctx.Err() != nil:
		visit.Fault = loginfault.Fault{Kind: loginfault.Unreachable, Cause: "it takes the login, and then does not answer",
			Remedy: "Check its load, its shell's start-up files, and the MTU on the way to it."}
	case clockErr != nil:
		visit.Fault = l.attempt().ExplainSilence(output)
	case sudoFails:
		visit.Fault = l.attempt().Explain(cmp.Or(sudoSaid, "sudo fails without a word"))
	default:
		visit.ClockOffset = time.Until(time.Unix(seconds, 0)).Round(time.Second)
	}
	return visit, nil
}

// ask returns all that the host prints. The command line is one that any login shell takes.
func ask(client *ssh.Client, args VisitArgs) (string, error) {
	script := Script{Sources: []string{visitSource, args.Source, "look() {\nvisit\nhooks visit\n}"}}
	text, err := render(script.code(), args.Values, map[string][]string{"SECRETS": nil}, "NODE=$HOSTNAME")
	if err != nil {
		return "", err
	}
	session, err := client.NewSession()
	if err != nil {
		return "", err
	}
	defer session.Close()
	session.Stdin = strings.NewReader(text)
	output, err := session.CombinedOutput("bash -s -- look 0")
	return string(output), err
}
