//go:build !unix

package server

import "math"

func maxClientsForFileLimit() int { return math.MaxInt }

func cpuInfo(*conn) []field { return nil }
