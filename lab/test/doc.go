// Package test runs the program in the lab. The tests have the build tag "lab"; `make test-lab` runs them.
package test
