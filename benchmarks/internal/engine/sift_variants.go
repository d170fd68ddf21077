//go:build !released

package engine

import "github.com/siftkv/siftkv/kv"

var siftVariants = []Engine{
	{Name: "sift-tiered", Open: siftWith(kv.Options{Compaction: kv.Tiered}), Variant: true},
	{Name: "sift-zstd", Open: siftWith(kv.Options{Compression: kv.Zstd}), Variant: true},
	{Name: "sift-uncompressed", Open: siftWith(kv.Options{Compression: kv.NoCompression}), Variant: true},
}
