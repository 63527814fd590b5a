package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnAgentTriesItsSavedServersBeforeItsSetting(t *testing.T) {
	const saved = "https://vip\nhttps://a\nhttps://b"
	assert.Equal(t, []string{"https://a", "https://b", "https://vip"}, knownServers("https://vip", saved))
	assert.Equal(t, []string{"https://a", "https://b"}, knownServers("https://b", "https://b\nhttps://a\nhttps://b"))
	assert.Equal(t, []string{"https://c"}, knownServers("https://c", saved), "the list is of another setting")
	assert.Equal(t, []string{"https://vip"}, knownServers("https://vip", ""))
}
