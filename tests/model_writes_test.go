package tests

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"pgregory.net/rapid"

	"github.com/siftkv/siftkv/kv"
	"github.com/siftkv/siftkv/sstable"
)

// opTaker is a store, a transaction or an ingest. The last has no Delete.
type opTaker interface {
	Put(key, value []byte) error
	PutUntil(key, value []byte, expires time.Time) error
	DeleteRange(r kv.Range) error
}

func sendOp(to opTaker, op kv.Op) error {
	switch {
	case op.Kind == kv.OpDeleteRange:
		return to.DeleteRange(op.Range)
	case op.Kind == kv.OpDelete:
		return to.(interface{ Delete(key []byte) error }).Delete(op.Key)
	case op.Expires.IsZero():
		return to.Put(op.Key, op.Value)
	default:
		return to.PutUntil(op.Key, op.Value, op.Expires)
	}
}

// committed takes note of a write that the store has acknowledged.
func (m *model) committed(op kv.Op) {
	m.cells.apply(op)
	for _, tx := range m.txs {
		tx.others = append(tx.others, op)
	}
}

func (m *model) send(t *rapid.T, op kv.Op) {
	must(t, sendOp(m.db, op))
	m.committed(op)
}

func drawExpiry(t *rapid.T) time.Time {
	switch rapid.IntRange(0, 7).Draw(t, "expiry") {
	case 1, 3, 5:
		return time.Now().Add(modelDuration.Draw(t, "ttl"))
	case 7:
		return time.Now().Add(time.Duration(rapid.IntRange(-1, 1).Draw(t, "hours")) * time.Hour)
	}
	return time.Time{}
}

// drawPut has a different value for every write, so that a stale version never passes.
func (m *model) drawPut(t *rapid.T, key []byte) kv.Op {
	m.writes++
	size := rapid.SampledFrom([]int{0, 1, 1, 20, 20, 300, 5000}).Draw(t, "repeats")
	if m.large && size > 1 {
		size = sstable.BlockBytes / 2
	}
	return kv.Op{Kind: kv.OpPut, Key: key, Value: bytes.Repeat(fmt.Appendf(nil, "%d.", m.writes), size), Expires: drawExpiry(t)}
}

func (m *model) drawOp(t *rapid.T) kv.Op {
	switch rapid.IntRange(0, 11).Draw(t, "kind") {
	case 1, 4, 7:
		return kv.Op{Kind: kv.OpDelete, Key: modelKey.Draw(t, "key")}
	case 5:
		return kv.Op{Kind: kv.OpDeleteRange, Range: modelDeletedRange.Draw(t, "range")}
	}
	return m.drawPut(t, modelKey.Draw(t, "key"))
}

func (m *model) write(t *rapid.T) {
	for range rapid.IntRange(1, 3).Draw(t, "count") {
		m.send(t, m.drawOp(t))
	}
}

func (m *model) deleteRange(t *rapid.T) {
	m.send(t, kv.Op{Kind: kv.OpDeleteRange, Range: modelDeletedRange.Draw(t, "range")})
}

func (m *model) update(t *rapid.T) {
	key, remove := modelKey.Draw(t, "key"), rapid.Bool().Draw(t, "remove")
	must(t, m.db.Update(key, func(old []byte) ([]byte, error) {
		want, present := m.cells[string(key)]
		if present = present && want.isLive(time.Now()); !present {
			want = cell{}
		}
		if present != (old != nil) || want.value != string(old) {
			t.Fatalf("Update(%q) was given %.20q, want %.20q", key, old, want.value)
		}
		if !remove {
			m.committed(kv.Op{Kind: kv.OpPut, Key: key, Value: []byte(want.value + "+"), Expires: want.expires})
			return append(old, '+'), nil
		}
		if present {
			m.committed(kv.Op{Kind: kv.OpDelete, Key: key})
		}
		return nil, nil
	}))
}

func (m *model) batch(t *rapid.T) {
	var b kv.Batch
	for range rapid.IntRange(0, 30).Draw(t, "count") {
		op := m.drawOp(t)
		switch {
		case op.Kind == kv.OpDeleteRange:
			b.DeleteRange(op.Range)
		case op.Kind == kv.OpDelete:
			b.Delete(op.Key)
		case op.Expires.IsZero():
			b.Put(op.Key, op.Value)
		default:
			b.PutUntil(op.Key, op.Value, op.Expires)
		}
		m.committed(op)
	}
	must(t, m.db.Write(&b))
}

// drawMany returns up to a few memtables' worth of puts, or more with longer values.
func (m *model) drawMany(t *rapid.T, valueBytes int) (ops []kv.Op) {
	start, step, expires := modelStart.Draw(t, "start"), rapid.IntRange(1, 7).Draw(t, "step"), drawExpiry(t)
	start += rapid.SampledFrom([]string{"", "", "/", "3", "7"}).Draw(t, "more")
	count := rapid.SampledFrom([]int{10, 100, 700}).Draw(t, "count") * int(m.opts.MemtableSize) / (16 << 10)
	if m.large {
		count, valueBytes = 3+count/10, sstable.BlockBytes
	}
	for i := range count {
		m.writes++
		value := fmt.Append(nil, m.writes, strings.Repeat("v", valueBytes))
		ops = append(ops, kv.Op{Kind: kv.OpPut, Key: fmt.Append([]byte(start), i*step), Value: value, Expires: expires})
	}
	return ops
}

// fill writes or deletes enough keys to give the tree several tables and levels.
func (m *model) fill(t *rapid.T) {
	remove := rapid.IntRange(0, 3).Draw(t, "kind") == 3
	for _, op := range m.drawMany(t, 60) {
		if remove {
			op = kv.Op{Kind: kv.OpDelete, Key: op.Key}
		}
		m.send(t, op)
	}
}

var errAborted = errors.New("aborted")

func (m *model) drawIngest(t *rapid.T) []kv.Op {
	ops := m.drawMany(t, rapid.SampledFrom([]int{10, 60, 400}).Draw(t, "value bytes"))
	order := rapid.SampledFrom([]string{"sorted", "shuffled", "sorted twice", "shuffled twice"}).Draw(t, "order")
	slices.SortFunc(ops, func(a, b kv.Op) int { return bytes.Compare(a.Key, b.Key) })
	if strings.HasSuffix(order, "twice") {
		for _, op := range ops[:len(ops)/2] {
			ops = append(ops, kv.Op{Kind: kv.OpPut, Key: op.Key, Value: append([]byte("again "), op.Value...)})
		}
	}
	if strings.HasPrefix(order, "shuffled") {
		seeded(m.writes).Shuffle(len(ops), func(i, j int) { ops[i], ops[j] = ops[j], ops[i] })
	}
	if rapid.IntRange(0, 7).Draw(t, "few") == 7 {
		ops = nil
	}
	for range rapid.IntRange(0, 3).Draw(t, "extras") {
		extra := m.drawOp(t)
		if extra.Kind == kv.OpDelete {
			extra = kv.Op{Kind: kv.OpDeleteRange, Range: modelDeletedRange.Draw(t, "range")}
		}
		ops = slices.Insert(ops, len(ops)-rapid.IntRange(0, len(ops)).Draw(t, "from the end"), extra)
	}
	return ops
}

// ingest does something else before it commits. Another ingest takes its sequence numbers.
func (m *model) ingest(t *rapid.T) {
	ops, abort := m.drawIngest(t), rapid.IntRange(0, 5).Draw(t, "abort") == 5
	meanwhile := []func(*rapid.T){m.read, m.write, m.snapshot, m.ingest, m.deleteRange, m.sleep, m.refresh, m.inTx}
	err := m.db.Ingest(func(in *kv.Ingester) error {
		for _, op := range ops {
			must(t, sendOp(in, op))
		}
		if meanwhile[rapid.IntRange(0, len(meanwhile)-1).Draw(t, "meanwhile")](t); abort {
			return errAborted
		}
		return nil
	})
	if abort {
		wantError(t, err, errAborted)
		return
	}
	must(t, err)
	for _, kind := range []kv.OpKind{kv.OpDeleteRange, kv.OpPut} {
		for _, op := range ops {
			if op.Kind == kind {
				m.committed(op)
			}
		}
	}
}
