//go:build released

package engine

var siftVariants []Engine
