package manifest

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/siftkv/siftkv/internal/fuzzing"
	"github.com/siftkv/siftkv/vfs"
	"github.com/siftkv/siftkv/wal"
)

// FuzzLoad makes each line a record with good checksums. What loads must
// survive being rewritten.
func FuzzLoad(f *testing.F) {
	f.Add([]byte(`{"settings":{"filter":"bloom:10","prefix":"fixed:4","memtable_size":16384},"logs":[{"number":1,"synced":20}]}
{"flushed_seq":9,"added":[{"number":2,"level":6,"size":99,"fingerprint":1,"smallest":"YQ==","largest":"eg==","hides":5}]}
{"oldest_log":3,"logs":[{"number":3}],"removed":[2]}
`))
	f.Add([]byte(`{"requires":["expiry"]}`))
	f.Fuzz(func(t *testing.T, records []byte) {
		defer fuzzing.LimitAllocation(t, len(records))()
		fsys := vfs.NewMem()
		log, err := wal.Create(fsys, Name)
		fuzzing.Must(t, err)
		for record := range bytes.SplitSeq(records, []byte("\n")) {
			fuzzing.Must(t, log.Append(record))
		}
		fuzzing.Must(t, log.Close())
		_, store, err := Load(fsys, ".")
		if fuzzing.Refused(t, err) {
			return
		}
		want, err := json.Marshal(store)
		fuzzing.Must(t, err)
		fuzzing.Must(t, Create(fsys, ".", store))
		m, store, err := Load(fsys, ".")
		fuzzing.Must(t, err)
		if got, _ := json.Marshal(store); !bytes.Equal(got, want) || !m.sealed {
			t.Fatalf("%s was rewritten as %s (sealed: %v)", want, got, m.sealed)
		}
	})
}
