// Package sstable writes and reads sorted string tables (SSTables): immutable
// files of sorted entries.
//
//	data block ... | filter | prefix filter | counts | index | properties | footer
//
// A lookup asks the filter, and only if that says "maybe" asks the index for
// the one data block that can hold the key. A large value lies between the data
// blocks, with a row of its own in the index. docs/formats.md gives every byte.
package sstable

import (
	"encoding/binary"

	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/internal/corruption"
)

const (
	magic       = "SIFT-SST"
	version     = 1
	footerBytes = 28

	// BlockBytes is the size at which a data block is cut. Small blocks are
	// quick to check and decompress; below 2 KiB the index grows for no gain.
	BlockBytes = 2048
)

// The names of the blocks that Properties.Blocks can list.
const (
	indexBlock        = "index"
	filterBlock       = "filter"
	prefixFilterBlock = "prefix-filter"
	countsBlock       = "counts"
)

// The features that a table can require.
const (
	FeatureZstd        = "zstd"
	FeatureExpiry      = "expiry"
	FeatureRanges      = "range-tombstones"
	featureLargeValues = "large-values"
)

var le = binary.LittleEndian

// BlockHandle is where a block lies in its file, frame included.
type BlockHandle struct {
	Offset int64 `json:"offset"`
	Length int64 `json:"length"`
}

// Properties is what a table says about itself.
type Properties struct {
	Requires    []string               `json:"requires,omitempty"` // the features that a reader must know
	Compression Compression            `json:"compression,omitempty"`
	Blocks      map[string]BlockHandle `json:"blocks"`

	Smallest []byte `json:"smallest"`
	Largest  []byte `json:"largest"`
	MaxSeq   uint64 `json:"max_seq"`

	Entries     int64 `json:"entries"`
	Tombstones  int64 `json:"tombstones"`
	LargeValues int64 `json:"large_values,omitempty"`
	// These measure keys and values before compression.
	RawBytes     int64 `json:"raw_bytes"`
	StaleBytes   int64 `json:"stale_bytes"` // in versions that a newer one in this table hides
	LargestEntry int64 `json:"largest_entry"`

	// Expiries is the times by which one eighth of the bytes have expired, two eighths
	// and so on, as far as they ever do. If there is an eighth time, every entry has by then.
	Expiries []int64 `json:"expiries,omitempty"`
	// RangeSeq says that no range tombstone up to this sequence number deletes any entry here.
	RangeSeq uint64 `json:"range_seq,omitempty"`

	Filter       filterblock.Info       `json:"filter,omitzero"`
	PrefixFilter filterblock.Info       `json:"prefix_filter,omitzero"`
	PrefixRule   filterblock.PrefixRule `json:"prefix_rule,omitzero"`
}

// footer ends every table. The version and the magic keep their distance from
// the end of the file in every format version.
type footer struct {
	propertiesOffset int64
	fingerprint      uint32 // a checksum of all the blocks' checksums
}

func (f footer) appendTo(dst []byte) []byte {
	start := len(dst)
	dst = le.AppendUint64(dst, uint64(f.propertiesOffset))
	dst = le.AppendUint32(le.AppendUint32(dst, f.fingerprint), version)
	dst = le.AppendUint32(dst, corruption.Checksum(0, dst[start:]))
	return append(dst, magic...)
}

func parseFooter(name string, offset int64, data []byte) (footer, error) {
	if string(data[20:]) != magic {
		return footer{}, corruption.At(name, offset, "no table footer")
	}
	intact := le.Uint32(data[16:]) == corruption.Checksum(0, data[:16])
	f := footer{propertiesOffset: int64(le.Uint64(data)), fingerprint: le.Uint32(data[8:])}
	return f, corruption.CheckVersion(name, offset, le.Uint32(data[12:]), version, intact)
}
