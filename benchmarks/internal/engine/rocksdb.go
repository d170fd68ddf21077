//go:build rocksdb

package engine

/*
#cgo LDFLAGS: -lrocksdb
#include "rocksdb_calls.h"
*/
import "C"

import (
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"strconv"
	"unsafe"
)

var cgoEngines = []Engine{
	{Name: "rocksdb", Open: openRocks, Ribbon: true},
	{Name: "rocksdb-blob", Open: withBlobs(openRocks), Variant: true},
	{Name: "rocksdb-universal", Open: openRocksUniversal, Variant: true},
}

// RocksDB sizes a Ribbon filter by the Bloom filter that it is as accurate as.
// This one takes about the memory of bitsPerKey, as the "ribbon-bits" work shows.
const rocksRibbonBloomBits = 15

type rocksStore struct {
	db     *C.rocksdb_t
	family *C.rocksdb_column_family_handle_t
	write  *C.rocksdb_writeoptions_t
	batch  []byte
}

func openRocks(c Config) (Store, error) { return openRocksWith(c, C.rocksdb_level_compaction) }

func openRocksUniversal(c Config) (Store, error) {
	return openRocksWith(c, C.rocksdb_universal_compaction)
}

func openRocksWith(c Config, compactionStyle C.int) (Store, error) {
	base := rocksBaseOptions(c)
	defer C.rocksdb_options_destroy(base)
	C.rocksdb_options_set_compaction_style(base, compactionStyle)
	opts := C.rocksdb_options_create()
	defer C.rocksdb_options_destroy(opts)

	var failure *C.char
	C.rocksdb_get_options_from_string(base, cString(fmt.Sprintf(
		"create_if_missing=true;compression=kLZ4Compression;max_open_files=-1;"+
			"write_buffer_size=%d;max_write_buffer_number=4;max_background_jobs=%d;"+
			"level_compaction_dynamic_level_bytes=true;recycle_log_file_num=4;"+
			"allow_concurrent_memtable_write=false;"+ // quicker for many small synced writes
			"memtable_whole_key_filtering=true;memtable_prefix_bloom_size_ratio=0.02",
		MemtableSize, 2*runtime.NumCPU())), opts, &failure)
	if failure != nil {
		return nil, rocksError(failure)
	}
	db := C.rocksdb_open(opts, cString(c.Dir), &failure)
	if failure != nil {
		return nil, rocksError(failure)
	}
	s := &rocksStore{db: db, family: C.rocksdb_get_default_column_family_handle(db), write: C.rocksdb_writeoptions_create()}
	if c.Sync {
		C.rocksdb_writeoptions_set_sync(s.write, 1)
	}
	return s, nil
}

// rocksBaseOptions sets the options that are objects.
func rocksBaseOptions(c Config) *C.rocksdb_options_t {
	table := C.rocksdb_block_based_options_create()
	defer C.rocksdb_block_based_options_destroy(table)
	cache := C.rocksdb_cache_create_hyper_clock(C.size_t(c.CacheSize), 0)
	defer C.rocksdb_cache_destroy(cache)
	C.rocksdb_block_based_options_set_block_cache(table, cache)
	C.rocksdb_block_based_options_set_data_block_index_type(table, C.rocksdb_block_based_table_data_block_index_type_binary_search_and_hash)
	if c.Ribbon {
		const onEveryLevel = -1
		C.rocksdb_block_based_options_set_filter_policy(table, C.rocksdb_filterpolicy_create_ribbon_hybrid(rocksRibbonBloomBits, onEveryLevel))
	} else {
		C.rocksdb_block_based_options_set_filter_policy(table, C.rocksdb_filterpolicy_create_bloom_full(bitsPerKey))
	}
	opts := C.rocksdb_options_create()
	C.rocksdb_options_set_block_based_table_factory(opts, table)
	if c.blobs {
		C.rocksdb_options_set_enable_blob_files(opts, 1)
		C.rocksdb_options_set_min_blob_size(opts, minBlobSize)
		C.rocksdb_options_set_blob_compression_type(opts, C.rocksdb_lz4_compression)
		C.rocksdb_options_set_enable_blob_gc(opts, 1)
		C.rocksdb_options_set_blob_cache(opts, cache)
	}
	if c.Count {
		C.rocksdb_options_enable_statistics(opts)
	}
	return opts
}

func (s *rocksStore) Put(key, value []byte) error {
	return rocksError(C.put(s.db, s.write, cBytes(key), C.size_t(len(key)), cBytes(value), C.size_t(len(value))))
}

// Write encodes the batch in Go, which saves a call into C for each entry.
func (s *rocksStore) Write(keys, values [][]byte) error {
	const kindValue = 1
	b := binary.LittleEndian.AppendUint64(s.batch[:0], 0) // RocksDB fills in the sequence number
	b = binary.LittleEndian.AppendUint32(b, uint32(len(keys)))
	for i, key := range keys {
		b = append(b, kindValue)
		b = append(binary.AppendUvarint(b, uint64(len(key))), key...)
		b = append(binary.AppendUvarint(b, uint64(len(values[i]))), values[i]...)
	}
	s.batch = b
	return rocksError(C.write_batch(s.db, s.write, cBytes(b), C.size_t(len(b))))
}

func (s *rocksStore) Settle() error {
	opts := C.rocksdb_wait_for_compact_options_create()
	defer C.rocksdb_wait_for_compact_options_destroy(opts)
	C.rocksdb_wait_for_compact_options_set_flush(opts, 1)
	var failure *C.char
	C.rocksdb_wait_for_compact(s.db, opts, &failure)
	return rocksError(failure)
}

func (s *rocksStore) Counts() (Counts, error) {
	positives, err1 := s.property("rocksdb.options-statistics", `bloom\.filter\.full\.positive COUNT : (\d+)`)
	size, err2 := s.property("rocksdb.aggregated-table-properties", `filter block size=(\d+)`)
	return Counts{FalsePositives: positives, FilterBytes: size}, errors.Join(err1, err2)
}

// property picks a number out of one of RocksDB's reports.
func (s *rocksStore) property(name, pattern string) (int64, error) {
	text := C.rocksdb_property_value(s.db, cString(name))
	defer C.rocksdb_free(unsafe.Pointer(text))
	match := regexp.MustCompile(pattern).FindStringSubmatch(C.GoString(text))
	if match == nil {
		return 0, fmt.Errorf("nothing in %s matches %s", name, pattern)
	}
	return strconv.ParseInt(match[1], 10, 64)
}

func (s *rocksStore) Close() error {
	C.rocksdb_writeoptions_destroy(s.write)
	C.rocksdb_column_family_handle_destroy(s.family)
	C.rocksdb_close(s.db)
	return nil
}

// rocksError takes ownership of a message from RocksDB, which is nil on success.
func rocksError(message *C.char) error {
	if message == nil {
		return nil
	}
	defer C.rocksdb_free(unsafe.Pointer(message))
	return errors.New(C.GoString(message))
}

func cBytes(b []byte) *C.char { return (*C.char)(unsafe.Pointer(unsafe.SliceData(b))) }

func cString(s string) *C.char { return cBytes(append([]byte(s), 0)) }
