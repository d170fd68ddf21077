package keyspace

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/siftkv/siftkv/kv"
)

// Every key outside the reserved prefix is a string. docs/formats.md describes
// the records inside it.
const (
	reservedPrefix = "\xffkvserver\x00"
	versionKey     = reservedPrefix + "v"
	metaPrefix     = reservedPrefix + "f" // + the filter's name
	dataPrefix     = reservedPrefix + "d" // + the filter's ID, a change count and a part number

	layoutVersion = "2"
	// firstLayoutVersion differs only in that its metadata records end before Expires.
	firstLayoutVersion = "1"

	// partBytes is the size of the parts of a snapshot, and of a dump.
	partBytes = 1 << 20
)

// A record of changes is a list of operations: one of these bytes, then an item's hash.
const (
	opAdd    = '+'
	opDelete = '-'
	opBytes  = 1 + 8
)

// Kind is what a key holds.
type Kind byte

// The kinds of value. Bloom and Cuckoo are part of the stored format.
const (
	None   Kind = 0
	String Kind = 's'
	Bloom  Kind = 'b'
	Cuckoo Kind = 'c'
)

// Params are the parameters of a new filter. BucketSize and MaxKicks are for Cuckoo only.
type Params struct {
	Rate                                      float64
	Capacity, Expansion, BucketSize, MaxKicks int64
}

// The values of meta.From, which says what a filter's logged changes apply to.
const (
	fromParams      = 'n' // an empty filter with its Params
	fromSnapshot    = 's'
	fromPartialDump = 'l' // nothing yet: a dump is still being loaded
)

// meta is a filter's metadata record. The filter exists as long as this record does.
// The fields are in their stored order.
//
// The expiry is a field, and not the record's own, so that the record is deleted only
// together with the filter's data. A clock that is set back could otherwise bring
// back a filter whose data is gone.
type meta struct {
	Kind         Kind
	From         byte
	ID           uint64
	Base         uint64 // the number of changes that the snapshot includes
	Parts, Bytes uint64 // of the snapshot
	Params       Params
	Expires      Time
}

var errLayout = errors.New("kvserver's records are corrupt")

func (m meta) encode() []byte {
	data, _ := binary.Append(nil, binary.BigEndian, m) // fails only for a type of no fixed size
	return data
}

// store writes the record, with the version that it needs. Open does not write the
// version, so that a store without filters has only users' keys.
func (m meta) store(tx *kv.Tx, name string) error {
	return errors.Join(tx.Put([]byte(versionKey), []byte(layoutVersion)), tx.Put(metaKey(name), m.encode()))
}

func decodeMeta(data []byte) (m meta, err error) {
	if missing := binary.Size(m.Expires); len(data) == binary.Size(m)-missing {
		data = slices.Concat(data, make([]byte, missing))
	}
	n, err := binary.Decode(data, binary.BigEndian, &m)
	if err != nil || n != len(data) || m.Kind != Bloom && m.Kind != Cuckoo ||
		m.From != fromParams && m.From != fromSnapshot && m.From != fromPartialDump {
		return m, fmt.Errorf("%w: invalid filter metadata", errLayout)
	}
	return m, nil
}

func isReserved(key []byte) bool { return bytes.HasPrefix(key, []byte(reservedPrefix)) }

func metaKey(name string) []byte { return []byte(metaPrefix + name) }

// dataKey returns the key of a data record. Part 0 holds the changes that end with
// number seq. Parts from 1 up hold the snapshot taken after change seq. So all the
// records that a snapshot replaces sort before it.
func dataKey(id, seq, part uint64) []byte {
	key := append(make([]byte, 0, len(dataPrefix)+24), dataPrefix...)
	for _, n := range [...]uint64{id, seq, part} {
		key = binary.BigEndian.AppendUint64(key, n)
	}
	return key
}

func parseDataKey(key []byte) (id, seq, part uint64, err error) {
	key = key[len(dataPrefix):]
	if len(key) != 24 {
		return 0, 0, 0, fmt.Errorf("%w: invalid record key", errLayout)
	}
	return binary.BigEndian.Uint64(key), binary.BigEndian.Uint64(key[8:]), binary.BigEndian.Uint64(key[16:]), nil
}

// allRecords returns the range of the filter's data records.
func (m meta) allRecords() kv.Range {
	return kv.Range{Start: dataKey(m.ID, 0, 0), End: dataKey(m.ID+1, 0, 0)}
}

// liveRecords returns the range of the data records that the filter needs.
func (m meta) liveRecords() kv.Range {
	return kv.Range{Start: dataKey(m.ID, m.Base, 1), End: dataKey(m.ID+1, 0, 0)}
}
