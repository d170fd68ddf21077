package bench

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/siftkv/siftkv/kv"
	"github.com/siftkv/siftkv/manifest"
)

// These cases cost the same each time, so a few operations show it.
const noBenefitOps = 200

// noBenefit is an operation for which filters avoid no read.
type noBenefit struct {
	Case string  `json:"case"`
	Off  float64 `json:"reads_per_op_filters_off"`
	On   float64 `json:"reads_per_op_filters_on"`
}

// measureNoBenefit counts the reads of each such operation. It compacts the store in dir.
func measureNoBenefit(ctx context.Context, dir string, data *dataset, tables []manifest.Table, p *progress) (results []noBenefit, err error) {
	last := slices.MaxFunc(tables, func(a, b manifest.Table) int { return bytes.Compare(a.Largest, b.Largest) }).Largest
	getBeyond := func(db *kv.DB, q *query) error {
		return get(db, &query{key: slices.Concat(last, []byte{0}, q.key)})
	}
	cases := []struct {
		name    string
		compact bool
		op      func(*kv.DB, *query) error
	}{
		{"Starting a range scan: every level is searched", false, seek},
		{"Keys beyond the last: ranges rule them out", false, getBeyond},
		{"Present keys after a full compaction", true, get},
	}
	for i, c := range cases {
		p.show("Where filters do not help", int64(i), int64(len(cases)))
		if c.compact {
			if err := compact(ctx, dir); err != nil {
				return nil, err
			}
		}
		r := noBenefit{Case: c.name}
		r.Off, err = readsPerOp(dir, filtersOff, data, c.op)
		if err != nil {
			return nil, err
		}
		r.On, err = readsPerOp(dir, filtersOn, data, c.op)
		if err != nil {
			return nil, err
		}
		results = append(results, r)
	}
	return results, nil
}

func get(db *kv.DB, q *query) error { return q.check(db.Get(q.key)) }

func seek(db *kv.DB, q *query) error {
	it := db.NewIterator(kv.Range{})
	wrong := q.check(nil, kv.ErrNotFound)
	if it.SeekGE(q.key) {
		wrong = q.check(it.Value(), nil)
	}
	if err := it.Close(); err != nil {
		return err
	}
	return wrong
}

func readsPerOp(dir string, filters filterChoice, data *dataset, op func(*kv.DB, *query) error) (_ float64, err error) {
	db, err := kv.Open(dir, filters.options(0))
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	var q query
	next := data.present(noBenefitOps).start()
	for range noBenefitOps {
		next(&q)
		if err := op(db, &q); err != nil {
			return 0, err
		}
	}
	return ratio(db.Stats().BlockReads, noBenefitOps), nil
}

func compact(ctx context.Context, dir string) error {
	db, err := kv.Open(dir, &kv.Options{NoSync: true})
	if err != nil {
		return err
	}
	return errors.Join(compactAll(ctx, db), db.Close())
}
