package tests

import (
	"errors"
	"maps"
	"slices"
	"time"

	"pgregory.net/rapid"

	"github.com/siftkv/siftkv/kv"
)

// modelTx is an open transaction, and all that decides whether it may commit.
type modelTx struct {
	*kv.Tx
	view        *modelView // with its own writes
	before      cells
	own, others []kv.Op
	reads       []modelRead
}

// modelRead is keys that a transaction has read, after that many writes of its own.
type modelRead struct {
	kv.Range
	ownWrites int
}

func justKey(key []byte) kv.Range { return kv.Range{Start: key, End: append(slices.Clip(key), 0)} }

func touches(op kv.Op, r kv.Range) bool {
	if op.Kind != kv.OpDeleteRange {
		return inRange(r, string(op.Key))
	}
	start := max(string(op.Range.Start), string(r.Start))
	return inRange(r, start) && inRange(op.Range, start)
}

func (tx *modelTx) isOwn(key []byte, ownWrites int) bool {
	return slices.ContainsFunc(tx.own[:ownWrites], func(op kv.Op) bool { return touches(op, justKey(key)) })
}

func (tx *modelTx) noteKey(key []byte) {
	if tx != nil && !tx.isOwn(key, len(tx.own)) {
		tx.reads = append(tx.reads, modelRead{justKey(key), len(tx.own)})
	}
}

func (tx *modelTx) newScan() func(kv.Range) {
	if tx == nil {
		return func(kv.Range) {}
	}
	ownWrites := len(tx.own)
	return func(r kv.Range) { tx.reads = append(tx.reads, modelRead{r, ownWrites}) }
}

// mayConflict reports whether others have written to anything that it read.
func (tx *modelTx) mayConflict() bool {
	return len(tx.own) > 0 && slices.ContainsFunc(tx.others, func(op kv.Op) bool {
		return slices.ContainsFunc(tx.reads, func(r modelRead) bool { return touches(op, r.Range) })
	})
}

// readExpired reports whether a value that it has read, and nobody has changed, has since expired.
func (tx *modelTx) readExpired() bool {
	for _, source := range []cells{tx.before, tx.view.cells} {
		for key, c := range source {
			if c.isLive(tx.view.began) && !c.isLive(time.Now()) && slices.ContainsFunc(tx.reads, func(r modelRead) bool { return inRange(r.Range, key) }) {
				return true
			}
		}
	}
	return false
}

// mustConflict reports whether one of its reads would have another answer now.
func (tx *modelTx) mustConflict(now cells) bool {
	seen := func(c cells, key string) (cell, bool) {
		if found, ok := c[key]; ok && found.isLive(tx.view.began) {
			return found, true
		}
		return cell{}, false
	}
	for _, keys := range []cells{tx.before, now} {
		for key := range keys {
			then, wasThere := seen(tx.before, key)
			if current, isThere := seen(now, key); wasThere == isThere && then.value == current.value && then.expires.Equal(current.expires) {
				continue
			}
			if slices.ContainsFunc(tx.reads, func(r modelRead) bool { return inRange(r.Range, key) && !tx.isOwn([]byte(key), r.ownWrites) }) {
				return len(tx.own) > 0
			}
		}
	}
	return false
}

func (m *model) newTx(raw *kv.Tx) *modelTx {
	tx := &modelTx{Tx: raw, before: maps.Clone(m.cells)}
	tx.view = &modelView{reader: raw, store: m.db, cells: maps.Clone(m.cells), began: time.Now(), tx: tx}
	return tx
}

// inTx goes on with an open transaction, or begins one.
func (m *model) inTx(t *rapid.T) {
	i := rapid.IntRange(0, min(len(m.txs), 2)).Draw(t, "transaction")
	if i == len(m.txs) {
		m.txs = append(m.txs, m.newTx(m.db.Begin()))
	}
	m.stepsIn(t, m.txs[i])
}

func (m *model) stepsIn(t *rapid.T, tx *modelTx) {
	for _, step := range rapid.SliceOfN(rapid.SampledFrom([]string{"write", "read", "iterate"}), 2, 8).Draw(t, "steps") {
		switch step {
		case "read":
			tx.view.read(t)
		case "iterate":
			m.iterateIn(t, tx.view)
		default:
			op := m.drawOp(t)
			must(t, sendOp(tx, op))
			tx.view.cells.apply(op)
			if touches(op, kv.Range{}) { // an empty range is no write
				tx.own = append(tx.own, op)
			}
		}
	}
}

// contend writes at the edge of something that a transaction has read, just inside or just
// outside. It may push that write into a table before the transaction ends.
func (m *model) contend(t *rapid.T) {
	tx := m.newTx(m.db.Begin())
	m.txs = append(m.txs, tx)
	if m.stepsIn(t, tx); len(tx.reads) == 0 {
		return
	}
	r := rapid.SampledFrom(tx.reads).Draw(t, "read")
	op := m.drawPut(t, rapid.SampledFrom([][]byte{r.Start, r.End, justKey(r.Start).End}).Draw(t, "edge"))
	switch rapid.SampledFrom([]string{"put", "delete", "range", "range before", "ingest"}).Draw(t, "by") {
	case "put":
		m.send(t, op)
	case "delete":
		m.send(t, kv.Op{Kind: kv.OpDelete, Key: op.Key})
	case "range":
		m.send(t, kv.Op{Kind: kv.OpDeleteRange, Range: justKey(op.Key)})
	case "range before":
		m.send(t, kv.Op{Kind: kv.OpDeleteRange, Range: kv.Range{Start: op.Key[:max(0, len(op.Key)-1)], End: append([]byte{}, op.Key...)}})
	default:
		must(t, m.db.Ingest(func(in *kv.Ingester) error { return sendOp(in, op) }))
		m.committed(op)
	}
	if rapid.Bool().Draw(t, "compact") {
		must(t, m.db.Compact(kv.Range{}))
	}
	m.commit(t, len(m.txs)-1)
}

func (m *model) endTx(t *rapid.T) {
	if len(m.txs) == 0 {
		return
	}
	i := rapid.IntRange(0, len(m.txs)-1).Draw(t, "transaction")
	if rapid.IntRange(0, 4).Draw(t, "discard") < 4 {
		m.commit(t, i)
		return
	}
	m.txs[i].view.check(t)
	must(t, m.txs[i].Close())
	m.txs = slices.Delete(m.txs, i, i+1)
}

func (m *model) commit(t *rapid.T, i int) {
	tx := m.txs[i]
	m.txs = slices.Delete(m.txs, i, i+1)
	err := tx.Commit()
	if errors.Is(err, kv.ErrConflict) && (tx.mayConflict() || tx.readExpired()) {
		return
	}
	if must(t, err); tx.mustConflict(m.cells) {
		t.Fatalf("a transaction committed, though what it read had changed")
	}
	for _, op := range tx.own {
		m.committed(op)
	}
}

// transact may spoil its own first run, and then only the second counts.
func (m *model) transact(t *rapid.T) {
	spoil, abort := rapid.Bool().Draw(t, "spoil"), rapid.IntRange(0, 5).Draw(t, "abort") == 5
	var tx *modelTx
	err := m.db.Transact(func(raw *kv.Tx) error {
		if tx != nil && !tx.mayConflict() {
			t.Fatalf("Transact ran its function again for no reason")
		}
		tx = m.newTx(raw)
		if m.stepsIn(t, tx); abort {
			return errAborted
		}
		if spoil && len(tx.reads) > 0 {
			spoil, tx.others = false, []kv.Op{m.drawPut(t, tx.reads[0].Start)}
			m.send(t, tx.others[0])
		}
		return nil
	})
	if abort {
		wantError(t, err, errAborted)
		return
	}
	if must(t, err); tx.mustConflict(m.cells) {
		t.Fatalf("Transact committed, though what it read had changed")
	}
	for _, op := range tx.own {
		m.committed(op)
	}
}
