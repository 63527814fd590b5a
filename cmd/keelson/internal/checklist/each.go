package checklist

import (
	"sync"
)

// concurrency is below sshd's default MaxStartups of ten, above which a bastion drops connections.
const concurrency = 8

// Each calls work concurrently, and returns the results in the items' order.
func Each[T, R any](items []T, work func(T) R) []R {
	results, slots := make([]R, len(items)), make(chan struct{}, concurrency)
	var workers sync.WaitGroup
	for i, item := range items {
		slots <- struct{}{}
		workers.Go(func() {
			results[i] = work(item)
			<-slots
		})
	}
	workers.Wait()
	return results
}
