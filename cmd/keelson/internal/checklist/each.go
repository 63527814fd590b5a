package checklist

import (
	"sync"
)

// atOnce stays below the ten logins that a bastion's sshd takes at a time.
const atOnce = 8

// Each works on several items at a time, and returns the answers in the items' order.
func Each[T, R any](items []T, work func(T) R) []R {
	answers, slots := make([]R, len(items)), make(chan struct{}, atOnce)
	var workers sync.WaitGroup
	for i, item := range items {
		slots <- struct{}{}
		workers.Go(func() {
			answers[i] = work(item)
			<-slots
		})
	}
	workers.Wait()
	return answers
}
