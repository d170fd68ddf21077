package salvage

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"time"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/kv"
)

const batchBytes = 256 << 10

// output writes entries to the new store. After an error it writes nothing more.
type output struct {
	ctx   context.Context
	db    *kv.DB
	at    entry.ReadPoint // has every range tombstone before any other entry is added
	batch kv.Batch
	err   error

	// If the files' order is unknown, seqs holds the sequence number of each
	// key's newest version so far. It is a store so that memory stays bounded.
	seqs     *kv.DB
	seqBatch kv.Batch
	seqBuf   [8]byte
}

// add writes an entry, which must be newer than the file's earlier entries for
// its key. Call flush after each file.
func (o *output) add(e *entry.Entry) { o.addFromTable(e, 0) }

// addFromTable is add for a table that no range tombstone up to rangeSeq deletes from.
// Its entries may have lost the sequence numbers that would show that.
func (o *output) addFromTable(e *entry.Entry, rangeSeq uint64) {
	if o.err != nil || e.Kind == entry.DeleteRange || o.seqs != nil && !o.isNewest(e) {
		return
	}
	tombstoneSeq := o.at.Ranges.SeqOf(e.Key)
	if tombstoneSeq <= rangeSeq {
		tombstoneSeq = 0
	}
	switch {
	case o.at.JudgeUnder(tombstoneSeq, e) != entry.Live:
		o.batch.Delete(e.Key)
	case e.Expires != 0:
		o.batch.PutUntil(e.Key, e.Value, time.UnixMilli(e.Expires))
	default:
		o.batch.Put(e.Key, e.Value)
	}
	if o.batch.Size() >= batchBytes {
		o.err = o.flush()
	}
}

// isNewest compares sequence numbers. Compaction into the last level sets them
// to zero, so among live tables zero is always oldest. The later file wins a tie.
func (o *output) isNewest(e *entry.Entry) bool {
	newest, err := o.seqs.AppendValue(o.seqBuf[:0], e.Key)
	if err != nil && !errors.Is(err, kv.ErrNotFound) {
		o.err = err
		return false
	}
	if err == nil && binary.LittleEndian.Uint64(newest) > e.Seq {
		return false
	}
	if e.Seq > 0 {
		o.seqBatch.Put(e.Key, binary.LittleEndian.AppendUint64(o.seqBuf[:0], e.Seq))
	}
	return true
}

func (o *output) flush() error {
	err := cmp.Or(o.err, o.ctx.Err())
	if err == nil && o.seqs != nil {
		err = o.seqs.Write(&o.seqBatch)
	}
	if err == nil {
		err = o.db.Write(&o.batch)
	}
	o.batch.Reset()
	o.seqBatch.Reset()
	return err
}

// finish flushes and compacts the new store, and counts its keys.
func (o *output) finish() (keys int64, err error) {
	if err := o.db.Flush(); err != nil {
		return 0, err
	}
	if err := o.db.Settle(); err != nil {
		return 0, err
	}
	it := o.db.NewIterator(kv.Range{})
	for it.Next() {
		keys++
	}
	return keys, it.Close()
}
