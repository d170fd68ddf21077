//go:build !unix

package server

import "math"

func clientRoom() int { return math.MaxInt }
