//go:build !race

package kvserver_test

const race = false
