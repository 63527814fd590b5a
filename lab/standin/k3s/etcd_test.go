package main

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	voter      = member{ID: 1, Name: "a-00000001", PeerURLs: []string{peerURLOf("10.0.0.1")}}
	newLearner = member{ID: 1 << 63, PeerURLs: []string{peerURLOf("10.0.0.2")}, IsLearner: true}
)

func TestPlanJoin(t *testing.T) {
	want := joinPlan{
		cluster: []string{"b-00000002=http://10.0.0.2:2380", "a-00000001=http://10.0.0.1:2380"},
		voters:  []string{"http://10.0.0.1:2379"},
	}
	plan, err := planJoin([]member{voter}, "b", "b-00000002", "10.0.0.2")
	require.NoError(t, err)
	assert.Equal(t, want, plan)

	want.isListed = true
	plan, err = planJoin([]member{voter, newLearner}, "b", "b-00000002", "10.0.0.2")
	require.NoError(t, err)
	assert.Equal(t, want, plan, "a learner without a name at this address is this member")

	_, err = planJoin([]member{voter}, "a", "a-00000003", "10.0.0.3")
	assert.ErrorIs(t, err, errDuplicateName)
}

func TestMemberIsFoundByNameAndAddress(t *testing.T) {
	all := []member{voter, newLearner}
	_, isListed := findMember(all, voter.Name, "10.0.0.2")
	assert.False(t, isListed)
	found, _ := findMember(all, "", "10.0.0.2")
	assert.Equal(t, newLearner, found)
}

func TestDBInfo(t *testing.T) {
	const want = `{"members":[{"ID":1,"name":"a-00000001","peerURLs":["https://10.0.0.1:2380"],"clientURLs":["https://10.0.0.1:2379"]},` +
		`{"ID":9223372036854775808,"peerURLs":["https://10.0.0.2:2380"],"isLearner":true}]}`
	assert.Equal(t, want, string(must(json.Marshal(newDBInfo([]member{voter, newLearner})))))
}
