package entry

import (
	"encoding/binary"

	"github.com/siftkv/siftkv/internal/corruption"
)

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
		if rest, ok = Decode(rest, &e); !ok {
			return corruption.At(name, offset, "malformed entry")
		}
		if !e.Kind.Known() {
			return corruption.Unsupported(name, "the record at offset %d has an entry of kind %d", offset, e.Kind)
		}
		visit(&e)
	}
	return nil
}
