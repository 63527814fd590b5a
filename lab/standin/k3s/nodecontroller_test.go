package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestNextAction(t *testing.T) {
	type annotations = map[string]string
	const name, address = nameAnnotation, addressAnnotation
	for title, c := range map[string]struct {
		isAgent, isDeleted, isNew bool
		annotations               annotations
		action                    nodeAction
		fails                     string
	}{
		"a new agent":               {isAgent: true, isNew: true, action: addFinalizer},
		"a deleted agent":           {isAgent: true, isDeleted: true, action: releaseNode},
		"an agent asked to leave":   {isAgent: true, annotations: annotations{removeAnnotation: "true"}},
		"a server":                  {annotations: annotations{name: "a-1", address: "10.0.0.1"}},
		"a deleted server":          {isDeleted: true, annotations: annotations{name: "a-1", address: "10.0.0.1"}, action: removeMemberAndRelease},
		"deleted before finalizing": {isDeleted: true, isNew: true, annotations: annotations{name: "a-1", address: "10.0.0.1"}},
		"a learner without a name":  {isDeleted: true, annotations: annotations{name: "", address: "10.0.0.1"}, action: removeMemberAndRelease},
		"deleted without a name":    {isDeleted: true, fails: "node name annotation for node a not found"},
		"deleted without address":   {isDeleted: true, annotations: annotations{name: "a-1"}, fails: "node address annotation for node a not found"},
		"deleted after its removal": {isDeleted: true, annotations: annotations{removedAnnotation: "a-1"}, action: releaseNode},
		"deleted after the removal of a learner without a name": {
			isDeleted: true, annotations: annotations{removedAnnotation: ""}, fails: "node name annotation for node a not found",
		},
		"asked to leave": {annotations: annotations{name: "a-1", address: "10.0.0.1", removeAnnotation: "True"}, action: removeMemberAndAnnotate},
		"asked to stay":  {annotations: annotations{name: "a-1", address: "10.0.0.1", removeAnnotation: "false"}},
		"rejoined": {
			annotations: annotations{name: "a-2", address: "10.0.0.1", removeAnnotation: "true", removedAnnotation: "a-1"}, action: clearRemoval,
		},
	} {
		t.Run(title, func(t *testing.T) {
			n := metadata{Name: "a", Annotations: c.annotations}
			if !c.isAgent {
				n.Labels = map[string]string{etcdLabel: "true"}
			}
			if c.isDeleted {
				n.DeletionTimestamp = now()
			}
			if !c.isNew {
				n.Finalizers = []string{etcdFinalizer}
			}
			action, err := nextAction(n)
			assert.Equal(t, c.action, action)
			if c.fails == "" {
				assert.NoError(t, err)
			} else {
				assert.EqualError(t, err, c.fails)
			}
		})
	}
}
