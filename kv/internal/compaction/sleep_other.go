//go:build !linux

package compaction

import "time"

func sleepBriefly(d time.Duration) { time.Sleep(d) }
