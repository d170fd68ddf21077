package kv_test

// docs/recipes.md shows each of these examples, with the functions that it calls.

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/siftkv/siftkv/kv"
)

// firstSight reports whether id is new, and if so remembers it for ttl.
func firstSight(db *kv.DB, id string, ttl time.Duration) (isNew bool, err error) {
	key := []byte("seen/" + id)
	err = db.Transact(func(tx *kv.Tx) error {
		seen, err := tx.Has(key)
		isNew = !seen
		if seen || err != nil {
			return err
		}
		return tx.PutUntil(key, nil, time.Now().Add(ttl))
	})
	return isNew && err == nil, err
}

func Example_seenKeys() {
	db := openInMemory(kv.Options{})
	fmt.Println(firstSight(db, "order-1", time.Hour))
	fmt.Println(firstSight(db, "order-1", time.Hour))

	fmt.Println(firstSight(db, "order-2", time.Millisecond))
	time.Sleep(5 * time.Millisecond)
	fmt.Println(firstSight(db, "order-2", time.Millisecond))
	check(db.Close())
	// Output:
	// true <nil>
	// false <nil>
	// true <nil>
	// true <nil>
}

const queuePrefix = "queue/"

// push adds a job after the last one. Big-endian numbers sort as keys do.
func push(tx *kv.Tx, job string) error {
	var number uint64
	it := tx.NewIterator(kv.Prefix([]byte(queuePrefix)))
	if it.Last() {
		number = binary.BigEndian.Uint64(it.Key()[len(queuePrefix):]) + 1
	}
	if err := it.Close(); err != nil {
		return err
	}
	return tx.Put(binary.BigEndian.AppendUint64([]byte(queuePrefix), number), []byte(job))
}

// pop removes the first job, or gives kv.ErrNotFound.
func pop(tx *kv.Tx) (job string, err error) {
	it := tx.NewIterator(kv.Prefix([]byte(queuePrefix)))
	found := it.First()
	key, job := bytes.Clone(it.Key()), string(it.Value())
	if err := it.Close(); err != nil || !found {
		return "", cmp.Or(err, kv.ErrNotFound)
	}
	return job, tx.Delete(key)
}

func Example_queue() {
	db := openInMemory(kv.Options{})
	check(db.Transact(func(tx *kv.Tx) error {
		return errors.Join(push(tx, "wash"), push(tx, "dry"))
	}))
	for range 3 {
		var job string
		err := db.Transact(func(tx *kv.Tx) (err error) {
			job, err = pop(tx)
			return err
		})
		fmt.Printf("%q %v\n", job, err)
	}
	check(db.Close())
	// Output:
	// "wash" <nil>
	// "dry" <nil>
	// "" key not found
}

// cityKey is an entry of the index. The zero byte keeps York apart from Yorkton.
func cityKey(city, user string) []byte { return []byte("city/" + city + "\x00" + user) }

// setCity changes a user's record and its entry in the index together.
func setCity(db *kv.DB, user, city string) error {
	return db.Transact(func(tx *kv.Tx) error {
		key := []byte("user/" + user)
		old, err := tx.Get(key)
		if err == nil {
			err = tx.Delete(cityKey(string(old), user))
		}
		if err != nil && !errors.Is(err, kv.ErrNotFound) {
			return err
		}
		return errors.Join(tx.Put(key, []byte(city)), tx.Put(cityKey(city, user), nil))
	})
}

func usersIn(db *kv.DB, city string) (users []string, err error) {
	prefix := cityKey(city, "")
	it := db.NewIterator(kv.Prefix(prefix))
	for it.Next() {
		users = append(users, string(it.Key()[len(prefix):]))
	}
	return users, it.Close()
}

func Example_secondaryIndex() {
	db := openInMemory(kv.Options{})
	check(setCity(db, "ada", "London"))
	check(setCity(db, "alan", "London"))
	check(setCity(db, "alan", "Manchester"))
	fmt.Println(usersIn(db, "London"))
	fmt.Println(usersIn(db, "Manchester"))
	check(db.Close())
	// Output:
	// [ada] <nil>
	// [alan] <nil>
}

// reloadPrices replaces all prices with those in a CSV file, or changes nothing.
func reloadPrices(db *kv.DB, file io.Reader) error {
	rows := csv.NewReader(file)
	rows.FieldsPerRecord = 2
	return db.Ingest(func(in *kv.Ingester) error {
		for {
			row, err := rows.Read()
			if errors.Is(err, io.EOF) {
				return in.DeleteRange(kv.Prefix([]byte("price/"))) // only the old ones
			}
			if err != nil {
				return err
			}
			if err := in.Put([]byte("price/"+row[0]), []byte(row[1])); err != nil {
				return err
			}
		}
	})
}

func Example_nightlyReload() {
	db := openInMemory(kv.Options{})
	check(reloadPrices(db, strings.NewReader("lime,30\napple,50\n")))
	check(reloadPrices(db, strings.NewReader("plum,20\nlime,35\n")))
	fmt.Println(reloadPrices(db, strings.NewReader("lime,99\nplum")))

	it := db.NewIterator(kv.Prefix([]byte("price/")))
	for key, value := range it.All() {
		fmt.Printf("%s is %s\n", key, value)
	}
	check(it.Close())
	check(db.Close())
	// Output:
	// record on line 2: wrong number of fields
	// price/lime is 35
	// price/plum is 20
}

func Example_backup() {
	dir, err := os.MkdirTemp("", "sift")
	check(err)
	defer func() { check(os.RemoveAll(dir)) }()
	db, err := kv.Open(filepath.Join(dir, "store"), nil)
	check(err)
	check(db.Put([]byte("ada"), []byte("1815")))

	ctx, cancel := context.WithTimeout(context.Background(), time.Hour)
	defer cancel()
	backupDir := filepath.Join(dir, "backup-"+time.Now().Format(time.DateOnly))
	check(db.BackupContext(ctx, backupDir))
	check(db.Delete([]byte("ada")))
	check(db.Close())

	restored, err := kv.Open(backupDir, nil) // a backup is a store
	check(err)
	value, err := restored.Get([]byte("ada"))
	fmt.Println(string(value), err)
	check(restored.Close())
	// Output: 1815 <nil>
}

// metrics serves a store's statistics in Prometheus's text format.
func metrics(db *kv.DB) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		var page []byte
		add := func(kind, name, help string, value any) {
			page = fmt.Appendf(page, "# HELP %[2]s %[3]s\n# TYPE %[2]s %[1]s\n%[2]s %[4]v\n", kind, name, help, value)
		}
		s := db.Stats()
		failing := min(len(s.BackgroundError), 1)
		add("counter", "sift_lookups_total", "Keys looked up.", s.Lookups)
		add("counter", "sift_ruled_out_total", "Tables that a filter ruled out.", s.RuledOut)
		add("counter", "sift_false_positives_total", "Tables searched for a key that they lack.", s.FalsePositives)
		add("counter", "sift_block_reads_total", "Data blocks read from files.", s.BlockReads)
		add("counter", "sift_writes_total", "Puts and deletes.", s.Writes)
		add("counter", "sift_stall_seconds_total", "Time that writers were held back.", s.StallTime.Seconds())
		add("gauge", "sift_disk_bytes", "Size of the store's files.", s.DiskBytes)
		add("gauge", "sift_background_error", "1 if background work is failing.", failing)
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		_, _ = w.Write(page) // it fails only if the scraper has gone
	}
}

func Example_prometheus() {
	db := openInMemory(kv.Options{})
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", metrics(db))
	check(db.Put([]byte("ada"), []byte("1815")))

	response := httptest.NewRecorder()
	mux.ServeHTTP(response, httptest.NewRequest("GET", "/metrics", nil))
	for line := range strings.Lines(response.Body.String()) {
		if strings.Contains(line, "sift_writes_total") {
			fmt.Print(line)
		}
	}
	check(db.Close())
	// Output:
	// # HELP sift_writes_total Puts and deletes.
	// # TYPE sift_writes_total counter
	// sift_writes_total 1
}
