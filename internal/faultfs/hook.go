package faultfs

import (
	"errors"
	"io/fs"
)

// Kind is a kind of call.
type Kind string

// The kinds of call. Open covers OpenWrite.
const (
	Create   Kind = "create"
	Open     Kind = "open"
	Lock     Kind = "lock"
	Remove   Kind = "remove"
	Rename   Kind = "rename"
	Link     Kind = "link"
	Mkdir    Kind = "mkdir"
	List     Kind = "list"
	SyncDir  Kind = "syncdir"
	Read     Kind = "read"
	Write    Kind = "write"
	Truncate Kind = "truncate"
	Size     Kind = "size"
	Sync     Kind = "sync"
	Close    Kind = "close"
)

// Changes reports whether such a call can change what a crash leaves behind.
func (k Kind) Changes() bool {
	return k != Open && k != List && k != Read && k != Size && k != Close
}

// Call is a call that is about to be made.
type Call struct {
	Kind  Kind
	Name  string // the new name, for Rename and Link
	Bytes int    // of a Write
}

// Hook runs before each call, on the caller's goroutine and with no lock held.
// If it returns an error, the call fails with it and has no effect, except that
// a Write writes half of its bytes, a Close closes, and a Sync does as Linux
// does: the unsynced writes stay readable, but no later Sync will save them.
type Hook func(Call) error

// ErrSkip from a Hook makes a Sync or SyncDir do nothing and report success.
var ErrSkip = errors.New("skip this sync")

// SetHook replaces the hook. Nil is none.
func (f *FS) SetHook(hook Hook) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.hook = hook
}

func (f *FS) ask(c Call) error {
	f.mu.Lock()
	hook := f.hook
	f.mu.Unlock()
	if hook == nil {
		return nil
	}
	if err := hook(c); err != nil {
		return &fs.PathError{Op: string(c.Kind), Path: c.Name, Err: err}
	}
	return nil
}

// do runs call under the lock, if the hook lets it.
func (f *FS) do(c Call, call func() error) error {
	if err := f.ask(c); errors.Is(err, ErrSkip) {
		return nil
	} else if err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return call()
}
