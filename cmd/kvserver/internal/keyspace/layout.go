package keyspace

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/siftkv/siftkv/kv"
)

// Every key outside the reserved prefix is a string. docs/formats.md describes
// the records inside it.
const (
	reserved   = "\xffkvserver\x00"
	versionKey = reserved + "v"
	metaPrefix = reserved + "f" // + the filter's name
	dataPrefix = reserved + "d" // + its id, a change count and a part number

	layoutVersion = "1"

	// partBytes is the size of the parts of a snapshot, and of a dump.
	partBytes = 1 << 20
)

// A record of changes is a list of these bytes, each followed by an item's hash.
const (
	opAdd    = '+'
	opDelete = '-'
	opBytes  = 1 + 8
)

// Kind is what a key holds.
type Kind byte

// The kinds. Those of filters are stored.
const (
	None   Kind = 0
	String Kind = 's'
	Bloom  Kind = 'b'
	Cuckoo Kind = 'c'
)

// Shape says what filter to make. BucketSize and MaxKicks are for Cuckoo only.
type Params struct {
	Rate                                      float64
	Capacity, Expansion, BucketSize, MaxKicks int64
}

// What a filter's changes apply to.
const (
	fromParams      = 'n' // a new filter of its Shape
	fromSnapshot    = 's'
	fromPartialDump = 'l' // it is a dump that has not all arrived
)

// head is the record that makes a filter exist, in its stored order.
type meta struct {
	Kind         Kind
	From         byte
	ID           uint64
	Base         uint64 // the number of changes that the snapshot includes
	Parts, Bytes uint64 // of the snapshot
	Params       Params
}

var errLayout = errors.New("kvserver's records are damaged")

func (h meta) encode() []byte {
	data, _ := binary.Append(nil, binary.BigEndian, h) // fails only for a type of no fixed size
	return data
}

func decodeMeta(data []byte) (h meta, err error) {
	n, err := binary.Decode(data, binary.BigEndian, &h)
	if err != nil || n != len(data) || h.Kind != Bloom && h.Kind != Cuckoo ||
		h.From != fromParams && h.From != fromSnapshot && h.From != fromPartialDump {
		return h, fmt.Errorf("%w: bad head", errLayout)
	}
	return h, nil
}

func isReserved(key []byte) bool { return bytes.HasPrefix(key, []byte(reserved)) }

func metaKey(name string) []byte { return []byte(metaPrefix + name) }

// dataKey names part 0, the changes that end with number seq, or a later part,
// which is of the snapshot taken then. So all that a snapshot replaces lies
// before it.
func dataKey(id, seq, part uint64) []byte {
	key := append(make([]byte, 0, len(dataPrefix)+24), dataPrefix...)
	for _, n := range [...]uint64{id, seq, part} {
		key = binary.BigEndian.AppendUint64(key, n)
	}
	return key
}

func parseDataKey(key []byte) (id, seq, part uint64, err error) {
	if key = key[len(dataPrefix):]; len(key) != 24 {
		return 0, 0, 0, fmt.Errorf("%w: bad key", errLayout)
	}
	return binary.BigEndian.Uint64(key), binary.BigEndian.Uint64(key[8:]), binary.BigEndian.Uint64(key[16:]), nil
}

// live returns the range of the data records that the filter needs.
func (h meta) live() kv.Range {
	return kv.Range{Start: dataKey(h.ID, h.Base, 1), End: dataKey(h.ID+1, 0, 0)}
}
