package sorted

import "slices"

// After sorts a graph topologically: each key follows the keys that it lists, and ties are broken by name. Unknown names are ignored.
// If the graph has a cycle, it returns that instead, which starts and ends with the same key.
func After(graph map[string][]string) (order, cycle []string) {
	var path []string
	isDone := map[string]bool{}
	var visit func(key string) bool
	visit = func(key string) bool {
		if _, isKey := graph[key]; !isKey || isDone[key] {
			return true
		}
		if at := slices.Index(path, key); at >= 0 {
			cycle = append(slices.Clone(path[at:]), key)
			return false
		}
		path = append(path, key)
		for _, earlier := range graph[key] {
			if !visit(earlier) {
				return false
			}
		}
		path, isDone[key] = path[:len(path)-1], true
		order = append(order, key)
		return true
	}
	for _, key := range Keys(graph) {
		if !visit(key) {
			return nil, cycle
		}
	}
	return order, nil
}
