//go:build !rocksdb

package engine

var cgoEngines []Engine
