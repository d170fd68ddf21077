//go:build !unix

package server

import "math"

func maxClientsForFileLimit() int { return math.MaxInt }
