package entry

import (
	"encoding/binary"

	"github.com/siftkv/siftkv/internal/corruption"
)

// Append encodes an entry as batches and logs hold it, without a sequence number:
//
//	kind (1) | key length (uvarint) | value length (uvarint) | key | value
//
// An expiry counts as the start of the value.
func Append(dst []byte, e *Entry) []byte { return append(AppendHeader(dst, e), e.Value...) }

// AppendHeader encodes all of an entry but its value.
func AppendHeader(dst []byte, e *Entry) []byte {
	valueBytes := len(e.Value)
	if e.Expires != 0 {
		valueBytes += ExpiryBytes
	}
	dst = binary.AppendUvarint(append(dst, byte(e.storedKind())), uint64(len(e.Key)))
	return e.AppendExpiry(append(binary.AppendUvarint(dst, uint64(valueBytes)), e.Key...))
}

// Decode reads into e the entry that Append put at the start of data, and
// returns what follows it. The entry points into data.
func Decode(data []byte, e *Entry) (rest []byte, ok bool) {
	if len(data) == 0 {
		return nil, false
	}
	keyBytes, n := binary.Uvarint(data[1:])
	if n <= 0 {
		return nil, false
	}
	valueBytes, m := binary.Uvarint(data[1+n:])
	if m <= 0 || keyBytes > MaxKeyBytes || valueBytes > MaxValueBytes+ExpiryBytes {
		return nil, false
	}
	body, end := data[1+n+m:], keyBytes+valueBytes
	if end > uint64(len(body)) {
		return nil, false
	}
	e.Kind = Kind(data[0])
	e.Key, e.Value = body[:keyBytes], body[keyBytes:end]
	return body[end:], !e.Kind.Known() || e.Unpack(e.Seq<<4|uint64(e.Kind))
}

// ReadRecord calls visit with each entry of the log record at offset in the
// named file. A record is the sequence number of its first entry, and then the
// entries as Append encodes them.
func ReadRecord(name string, offset int64, record []byte, visit func(*Entry)) error {
	if len(record) < 8 {
		return corruption.At(name, offset, "malformed record")
	}
	e := Entry{Seq: binary.LittleEndian.Uint64(record)}
	for rest := record[8:]; len(rest) > 0; e.Seq++ {
		var ok bool
		rest, ok = Decode(rest, &e)
		if !ok {
			return corruption.At(name, offset, "malformed entry")
		}
		if !e.Kind.Known() {
			return corruption.Unsupported(name, "the record at offset %d has an entry of kind %d", offset, e.Kind)
		}
		visit(&e)
	}
	return nil
}
