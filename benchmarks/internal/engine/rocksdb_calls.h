// Each function here does a whole operation, so that it costs one call from Go.
// Errors are returned, since an out parameter would make Go allocate.

#include <rocksdb/c.h>
#include <string.h>

static inline char *put(rocksdb_t *db, rocksdb_writeoptions_t *opts, const char *key, size_t key_size,
                        const char *value, size_t value_size) {
  char *err = NULL;
  rocksdb_put(db, opts, key, key_size, value, value_size, &err);
  return err;
}

static inline char *write_batch(rocksdb_t *db, rocksdb_writeoptions_t *opts, const char *encoded, size_t size) {
  char *err = NULL;
  rocksdb_writebatch_t *batch = rocksdb_writebatch_create_from(encoded, size);
  rocksdb_write(db, opts, batch, &err);
  rocksdb_writebatch_destroy(batch);
  return err;
}

typedef struct {
  size_t size;
  unsigned char found;
  char *err;
} lookup;

// find pins the value, and copies it to buf if it fits.
static inline lookup find(rocksdb_t *db, rocksdb_readoptions_t *opts, const char *key, size_t key_size, char *buf,
                          size_t buf_size) {
  lookup l = {0};
  rocksdb_get_into_buffer(db, opts, key, key_size, buf, buf_size, &l.size, &l.found, &l.err);
  return l;
}

// find_many looks up n keys laid end to end. It points values at what it finds, which stays pinned until unpin.
static inline char *find_many(rocksdb_t *db, rocksdb_readoptions_t *opts, rocksdb_column_family_handle_t *family,
                              const char *keys, const size_t *sizes, size_t n, rocksdb_pinnableslice_t **pinned,
                              rocksdb_slice_t *values) {
  const char *starts[n];
  char *errs[n], *err = NULL;
  for (size_t i = 0; i < n; keys += sizes[i++]) starts[i] = keys;
  rocksdb_batched_multi_get_cf(db, opts, family, n, starts, sizes, pinned, errs, false);
  for (size_t i = 0; i < n; i++) {
    if (pinned[i]) values[i].data = rocksdb_pinnableslice_value(pinned[i], &values[i].size);
    if (errs[i]) {
      rocksdb_free(err);
      err = errs[i];
    }
  }
  return err;
}

static inline void unpin(rocksdb_pinnableslice_t **pinned, size_t n) {
  for (size_t i = 0; i < n; i++) rocksdb_pinnableslice_destroy(pinned[i]);
}

typedef struct {
  size_t entries;
  char *err;
} scanned;

// scan copies up to n entries to buf, and their key and value sizes to sizes. It starts at from, or if that is NULL
// at the entry that did not fit last time. With keys_only, every value is left unread and comes out empty.
static inline scanned scan(rocksdb_iterator_t *it, bool backward, bool keys_only, const char *from, size_t from_size,
                           size_t n, char *buf, size_t room, uint32_t *sizes) {
  scanned s = {0};
  if (from) (backward ? rocksdb_iter_seek_for_prev : rocksdb_iter_seek)(it, from, from_size);
  while (rocksdb_iter_valid(it)) {
    rocksdb_slice_t key = rocksdb_iter_key_slice(it);
    rocksdb_slice_t value = keys_only ? (rocksdb_slice_t){"", 0} : rocksdb_iter_value_slice(it);
    if (key.size + value.size > room) break;
    memcpy(buf, key.data, key.size);
    memcpy(buf + key.size, value.data, value.size);
    buf += key.size + value.size;
    room -= key.size + value.size;
    *sizes++ = key.size;
    *sizes++ = value.size;
    if (++s.entries == n) break;
    (backward ? rocksdb_iter_prev : rocksdb_iter_next)(it);
  }
  rocksdb_iter_get_error(it, &s.err);
  return s;
}
