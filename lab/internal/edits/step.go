package edits

import (
	"cmp"
	"fmt"
	"strings"
)

// Outcome is how an update must end.
type Outcome string

// The outcomes. With any of them, exit 0 means that the cluster matches the file.
const (
	Succeeds Outcome = "succeeds"
	Fails    Outcome = "fails"
	Either   Outcome = "may fail"
)

// Step is one update.
type Step struct {
	// Edit, Fault and FollowUp describe the step. Several edits are joined by "+".
	Edit     string
	Fault    Fault
	FollowUp FollowUp

	// Before lists the actions that run before the update.
	Before []Action
	File   File
	// Flags are those of `pulumi up`.
	Flags []string
	// KillAt sends Pulumi SIGKILL when the Nth k3s- step starts, counted from 1. An update with fewer steps must succeed.
	KillAt int

	Expect Outcome
	// Unless lists texts. An update that should succeed may fail if its error contains one of them.
	Unless []string
	// Fallback is run if the update has failed. It ends at the same file.
	Fallback []Step
	// Untouched is a file that the cluster must still match if the update has failed.
	Untouched *File
	// MayLoseQuorum says that etcd may have no quorum if the update fails, through no fault of Keelson's.
	MayLoseQuorum bool
}

func (s Step) String() string {
	text := fmt.Sprintf("edit=%s mishap=%s follow-up=%s flags=%v", cmp.Or(s.Edit, "-"), cmp.Or(s.Fault, "-"), cmp.Or(s.FollowUp, "-"), s.Flags)
	for _, action := range s.Before {
		text += strings.TrimRight(fmt.Sprintf(" %s:%s", action.Verb, action.Node.Name), ":")
	}
	return fmt.Sprintf("%s servers=%d agents=%d", text, len(s.File.Servers()), len(s.File.Agents()))
}

// Action is something that happens to the lab between two updates.
type Action struct {
	Verb Verb
	Node Node
}

// Verb says what an action does.
type Verb string

// The verbs. The first four take a node.
const (
	PowerOff     Verb = "power-off"
	PowerOn      Verb = "power-on"
	Reinstall    Verb = "reinstall"
	BlockDrain   Verb = "block-drain"
	UnblockDrain Verb = "unblock-drain"
	// TakeSnapshot puts a snapshot on every server, at the path in the step's k3s.restore.
	TakeSnapshot Verb = "take-snapshot"
	// LoseState empties the stack. Later files set k3s.token to the lost stack's server token.
	LoseState Verb = "lose-state"
	// WithholdRelease takes the step's version off the mirror for this update.
	WithholdRelease Verb = "withhold-release"
)

// Fault is a failure that is injected into an update.
type Fault string

// The faults.
const (
	NoFault         Fault = ""
	BadSetting      Fault = "bad-setting"
	FailingCommand  Fault = "failing-command"
	BlockedDrain    Fault = "blocked-drain"
	MissingRelease  Fault = "missing-release"
	MissingSnapshot Fault = "missing-snapshot"
	Killed          Fault = "sigkill"
	Targeted        Fault = "target"
	DeadHost        Fault = "dead-host"
	ReinstalledHost Fault = "reinstalled-host"
	AllServersLost  Fault = "all-servers-lost"
	ForbiddenEdit   Fault = "forbidden-edit"
)

// FollowUp is what the operator does after a fault.
type FollowUp string

// The follow-ups. Repeat applies the intended edit again, without the cause of the failure.
const (
	Undo        FollowUp = "undo"
	Repeat      FollowUp = "repeat"
	AnotherEdit FollowUp = "another-edit"
	MarkOffline FollowUp = "mark-offline"
	DropHost    FollowUp = "drop-host"
	MoveNode    FollowUp = "move-node"
	RebuildNode FollowUp = "rebuild-node"
)
