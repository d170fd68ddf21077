package kv_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/kv"
	"github.com/siftkv/siftkv/vfs"
)

var farOff = time.Date(2999, time.January, 1, 0, 0, 0, 0, time.UTC)

// printKeys prints an iterator's keys on one line, and closes it.
func printKeys(it *kv.Iterator) {
	var keys []string
	for it.Next() {
		keys = append(keys, string(it.Key()))
	}
	check(it.Close())
	fmt.Println(keys)
}

func ExampleDB_Transact() {
	db := openInMemory(kv.Options{})
	check(db.Put([]byte("open/1"), []byte("water the plants")))

	finish := func(tx *kv.Tx) error {
		task, err := tx.Get([]byte("open/1"))
		if err != nil {
			return err // nothing is written
		}
		return errors.Join(tx.Delete([]byte("open/1")), tx.Put([]byte("done/1"), task))
	}
	fmt.Println(db.Transact(finish))
	fmt.Println(db.Transact(finish))
	printKeys(db.NewIterator(kv.Range{}))
	check(db.Close())
	// Output:
	// <nil>
	// key not found
	// [done/1]
}

func ExampleDB_Begin() {
	db := openInMemory(kv.Options{})
	tx := db.Begin()
	taken, err := tx.Has([]byte("seat/7"))
	check(err)
	if !taken {
		check(tx.Put([]byte("seat/7"), []byte("ada")))
	}

	check(db.Put([]byte("seat/7"), []byte("grace"))) // someone else is quicker
	fmt.Println(errors.Is(tx.Commit(), kv.ErrConflict))
	check(tx.Close()) // always safe, so a program defers it
	check(db.Close())
	// Output: true
}

// A transaction has the reads of a DB, and they see its own writes.
func ExampleTx() {
	db := openInMemory(kv.Options{})
	check(db.Put([]byte("cart/apple"), []byte("3")))
	apple, lime := []byte("cart/apple"), []byte("cart/lime")

	tx := db.Begin()
	check(tx.DeleteRange(kv.Prefix([]byte("cart/"))))
	check(tx.PutUntil(lime, []byte("2"), farOff))
	printKeys(tx.NewIterator(kv.Range{}))

	line, err := tx.AppendValue([]byte("limes: "), lime)
	fmt.Println(string(line), err)
	expires, err := tx.Expiry(lime)
	fmt.Println(expires.UTC().Year(), err)
	value, expires, err := tx.AppendValueAndExpiry(nil, lime)
	fmt.Println(string(value), expires.UTC().Year(), err)
	values, err := tx.GetMany([][]byte{apple, lime})
	fmt.Printf("%q %v\n", values, err)
	check(tx.GetManyFunc([][]byte{apple}, func(_ int, value []byte) bool {
		fmt.Println("has apples:", value != nil)
		return true
	}))

	check(tx.Close()) // discards the writes
	printKeys(db.NewIterator(kv.Range{}))
	check(db.Close())
	// Output:
	// [cart/lime]
	// limes: 2 <nil>
	// 2999 <nil>
	// 2 2999 <nil>
	// ["" "2"] <nil>
	// has apples: false
	// [cart/apple]
}

func ExampleDB_PutUntil() {
	db := openInMemory(kv.Options{})
	check(db.PutUntil([]byte("session/1"), []byte("ada"), time.Now().Add(time.Hour)))
	check(db.PutUntil([]byte("session/2"), []byte("alan"), time.Now().Add(-time.Second)))
	printKeys(db.NewIterator(kv.Range{}))

	user, expires, err := db.AppendValueAndExpiry(nil, []byte("session/1"))
	fmt.Println(string(user), time.Until(expires).Round(time.Hour), err)

	check(db.Put([]byte("session/1"), user))
	expires, err = db.Expiry([]byte("session/1"))
	fmt.Println("never expires:", expires.IsZero(), err)
	check(db.Close())
	// Output:
	// [session/1]
	// ada 1h0m0s <nil>
	// never expires: true <nil>
}

func ExampleSnapshot_Expiry() {
	db := openInMemory(kv.Options{})
	key := []byte("session/1")
	check(db.PutUntil(key, []byte("ada"), farOff))
	before := db.NewSnapshot()
	check(db.Delete(key))

	expires, err := before.Expiry(key)
	fmt.Println(expires.UTC().Year(), err)
	user, expires, err := before.AppendValueAndExpiry(nil, key)
	fmt.Println(string(user), expires.UTC().Year(), err)
	check(before.Close())
	check(db.Close())
	// Output:
	// 2999 <nil>
	// ada 2999 <nil>
}

func ExampleDB_DeleteRange() {
	db := openInMemory(kv.Options{})
	for _, key := range []string{"user/1/mail", "user/1/name", "user/12/name"} {
		check(db.Put([]byte(key), nil))
	}
	check(db.DeleteRange(kv.Prefix([]byte("user/1/"))))
	printKeys(db.NewIterator(kv.Range{}))
	check(db.Close())
	// Output: [user/12/name]
}

func ExampleBatch_All() {
	var b kv.Batch
	b.DeleteRange(kv.Range{Start: []byte("a"), End: []byte("m")})
	b.PutUntil([]byte("lime"), []byte("green"), farOff)
	for op := range b.All() {
		switch op.Kind {
		case kv.OpPut:
			fmt.Printf("put %s until %d\n", op.Key, op.Expires.UTC().Year())
		case kv.OpDelete:
			fmt.Printf("delete %s\n", op.Key)
		case kv.OpDeleteRange:
			fmt.Printf("delete from %s to %s\n", op.Range.Start, op.Range.End)
		}
	}
	// Output:
	// delete from a to m
	// put lime until 2999
}

func ExampleDB_Ingest() {
	db := openInMemory(kv.Options{})
	check(db.Ingest(func(in *kv.Ingester) error {
		return errors.Join(in.PutUntil([]byte("plum"), []byte("ripe"), farOff), in.Put([]byte("lime"), []byte("green")))
	}))

	it := db.NewIterator(kv.Range{})
	for it.Next() {
		fmt.Printf("%s expires: %t\n", it.Key(), !it.Expiry().IsZero())
	}
	check(it.Close())
	check(db.Close())
	// Output:
	// lime expires: false
	// plum expires: true
}

func ExampleDB_Estimate() {
	db := openInMemory(kv.Options{})
	for i := range 20_000 {
		check(db.Put(fmt.Appendf(nil, "user/%05d", i), make([]byte, 90)))
	}
	check(db.Flush())

	keys, bytes, err := db.Estimate(kv.Prefix([]byte("user/1")))
	check(err)
	fmt.Printf("about %.0f thousand keys and %.0f MB\n", float64(keys)/1e3, float64(bytes)/1e6)
	check(db.Close())
	// Output: about 10 thousand keys and 1 MB
}

// The reader could as well be in another process.
func ExampleDB_Refresh() {
	fsys := vfs.NewMem()
	writer, err := kv.Open("store", &kv.Options{FS: fsys})
	check(err)
	check(writer.Put([]byte("first"), nil))
	reader, err := kv.Open("store", &kv.Options{FS: fsys, ReadOnly: true})
	check(err)

	check(writer.Put([]byte("second"), nil))
	printKeys(reader.NewIterator(kv.Range{}))
	check(reader.Refresh())
	printKeys(reader.NewIterator(kv.Range{}))
	check(errors.Join(reader.Close(), writer.Close()))
	// Output:
	// [first]
	// [first second]
}

// A copy can be cancelled, and then leaves nothing behind. So can a compaction.
func ExampleDB_Backup() {
	db := openInMemory(kv.Options{})
	check(db.Put([]byte("key"), []byte("value")))
	ctx, cancel := context.WithCancel(context.Background())
	cancel()

	fmt.Println(errors.Is(db.CompactContext(ctx, kv.Range{}), context.Canceled))
	fmt.Println(errors.Is(db.CheckpointContext(ctx, "copy"), context.Canceled))
	fmt.Println(db.Backup("copy"))
	check(db.Close())
	// Output:
	// true
	// true
	// <nil>
}

func ExampleDB_ExplainScan() {
	db := openInMemory(kv.Options{Prefix: filterblock.DelimitedPrefix('/', 2)})
	check(db.Put([]byte("user/1/name"), nil))
	check(db.Put([]byte("user/3/name"), nil))
	check(db.Flush())

	trace, err := db.ExplainScan(kv.Prefix([]byte("user/2/")))
	check(err)
	fmt.Println(trace.Steps[len(trace.Steps)-1].Outcome)
	check(db.Close())
	// Output: ruled out
}

func ExampleNewCache() {
	cache := kv.NewCache(256 << 20)
	users := openInMemory(kv.Options{Cache: cache})
	orders := openInMemory(kv.Options{Cache: cache})
	check(users.Put([]byte("ada"), []byte("1815")))
	check(users.Flush())
	_, err := users.Get([]byte("ada"))
	check(err)

	fmt.Println(cache.Size() > 0, orders.Stats().CacheBytes == cache.Size())
	check(errors.Join(users.Close(), orders.Close()))
	// Output: true true
}
