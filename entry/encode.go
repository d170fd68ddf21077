package entry

import "encoding/binary"

// Append encodes an entry as batches and logs hold it, without a sequence number:
//
//	kind (1) | key length (uvarint) | value length (uvarint) | key | value
func Append(dst []byte, kind Kind, key, value []byte) []byte {
	dst = binary.AppendUvarint(append(dst, byte(kind)), uint64(len(key)))
	dst = binary.AppendUvarint(dst, uint64(len(value)))
	return append(append(dst, key...), value...)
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
	if m <= 0 || keyBytes > MaxKeyBytes || valueBytes > MaxValueBytes {
		return nil, false
	}
	body, end := data[1+n+m:], keyBytes+valueBytes
	if end > uint64(len(body)) {
		return nil, false
	}
	e.Kind, e.Key, e.Value = Kind(data[0]), body[:keyBytes], body[keyBytes:end]
	return body[end:], true
}
