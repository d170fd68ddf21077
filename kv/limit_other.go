//go:build !unix

package kv

// Windows sets no limit that a process is likely to meet.
func descriptorLimit() int { return 16 << 10 }
