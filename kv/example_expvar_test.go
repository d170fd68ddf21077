package kv_test

import (
	"encoding/json"
	"expvar"
	"fmt"

	"github.com/siftkv/siftkv/kv"
	"github.com/siftkv/siftkv/vfs"
)

// Stats marshals to JSON, so one line puts every counter on expvar's page,
// /debug/vars.
func ExampleDB_Stats_expvar() {
	db, err := kv.Open("store", &kv.Options{FS: vfs.NewMem()})
	check(err)
	defer func() { check(db.Close()) }()

	vars := new(expvar.Map) // in a program: expvar.NewMap("stores")
	vars.Set("users", expvar.Func(func() any { return db.Stats() }))

	check(db.Put([]byte("ada"), []byte("1815")))
	check(db.Put([]byte("grace"), []byte("1906")))
	check(db.Flush())
	for _, key := range []string{"ada", "alan", "barbara"} {
		_, err := db.Has([]byte(key))
		check(err)
	}

	var page map[string]map[string]any
	check(json.Unmarshal([]byte(vars.String()), &page))
	for _, name := range []string{"lookups", "found", "ruled_out", "block_reads"} {
		fmt.Println(name, page["users"][name])
	}
	// Output:
	// lookups 3
	// found 1
	// ruled_out 2
	// block_reads 1
}
