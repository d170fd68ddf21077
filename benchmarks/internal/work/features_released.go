//go:build released

package work

var featureWorks []Work
