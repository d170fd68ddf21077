package manifest

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
)

// The store's lock file, and the extensions of its numbered files.
const (
	LockName = "LOCK"
	TableExt = ".sst"
	LogExt   = ".wal"
)

// FileName returns the name of a table or a log.
func FileName(number uint64, ext string) string { return fmt.Sprintf("%06d%s", number, ext) }

// ParseFileName accepts only what FileName returns: other files are not the store's.
func ParseFileName(name string) (number uint64, ext string, ok bool) {
	ext = filepath.Ext(name)
	number, err := strconv.ParseUint(strings.TrimSuffix(name, ext), 10, 63)
	return number, ext, err == nil && (ext == TableExt || ext == LogExt) && name == FileName(number, ext)
}
