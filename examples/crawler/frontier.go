package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/siftkv/siftkv/kv"
)

// A key starts with its kind and its host, so all that a host has of one kind is one range.
const (
	seenKind  = "seen/"  // seen/HOST/PATH has no value, and expires when the page is due again
	queueKind = "queue/" // queue/HOST/NUMBER has a URL; the lowest number is fetched first
	pageKind  = "page/"  // page/HOST/PATH has the page's body
)

var errQueueEmpty = errors.New("the host's queue is empty")

// frontier is a crawler's storage. It is safe for concurrent use, and has no lock and no
// state of its own, so after a crash it goes on from where it was.
type frontier struct {
	db           *kv.DB
	revisitAfter time.Duration
}

// task is a URL at the head of its host's queue.
type task struct {
	key []byte
	url *url.URL
}

func hostRange(kind, host string) kv.Range { return kv.Prefix([]byte(kind + host + "/")) }

func urlKey(kind string, u *url.URL) []byte { return []byte(kind + u.Host + u.RequestURI()) }

// add queues the URLs that have not been seen lately.
func (f *frontier) add(urls ...*url.URL) error {
	return f.db.Transact(func(tx *kv.Tx) error { return f.enqueueUnseen(tx, urls) })
}

// enqueueUnseen marks and queues each URL in one transaction. So two workers that find the
// same link queue it once, and a crash cannot leave it marked but not queued.
func (f *frontier) enqueueUnseen(tx *kv.Tx, urls []*url.URL) error {
	for _, u := range urls {
		seenKey := urlKey(seenKind, u)
		seen, err := tx.Has(seenKey) // for a new URL, the filters usually answer with no read
		if err != nil {
			return err
		}
		if seen {
			continue
		}
		if err := tx.PutUntil(seenKey, nil, time.Now().Add(f.revisitAfter)); err != nil {
			return err
		}
		if err := enqueue(tx, u); err != nil {
			return err
		}
	}
	return nil
}

func enqueue(tx *kv.Tx, u *url.URL) error {
	queue := hostRange(queueKind, u.Host)
	var number uint64
	it := tx.NewIterator(queue)
	if it.Last() {
		number = binary.BigEndian.Uint64(it.Key()[len(queue.Start):]) + 1
	}
	if err := it.Close(); err != nil {
		return err
	}
	return tx.Put(binary.BigEndian.AppendUint64(queue.Start, number), []byte(u.String()))
}

// next returns the oldest URL in a host's queue, which stays there until finish. A polite
// crawler has one worker for each host, so nobody else takes it meanwhile.
func (f *frontier) next(host string) (task, error) {
	it := f.db.NewIterator(hostRange(queueKind, host))
	found := it.First()
	key, address := slices.Clone(it.Key()), string(it.Value())
	if err := it.Close(); err != nil {
		return task{}, err
	}
	if !found {
		return task{}, errQueueEmpty
	}
	u, err := url.Parse(address)
	return task{key, u}, err
}

// finish stores a page, queues its links and takes it off the queue, all or none.
func (f *frontier) finish(t task, body []byte, links []*url.URL) error {
	return f.db.Transact(func(tx *kv.Tx) error {
		queued, err := tx.Get(t.key)
		if err != nil && !errors.Is(err, kv.ErrNotFound) {
			return err
		}
		if string(queued) != t.url.String() {
			return nil // the host was dropped during the fetch
		}
		return errors.Join(tx.Put(urlKey(pageKind, t.url), body), f.enqueueUnseen(tx, links), tx.Delete(t.key))
	})
}

// dropHost forgets a host. It reads nothing, so it takes no longer for a million pages than for one.
func (f *frontier) dropHost(host string) error {
	var batch kv.Batch
	for _, kind := range []string{seenKind, queueKind, pageKind} {
		batch.DeleteRange(hostRange(kind, host))
	}
	return f.db.Write(&batch)
}

// hosts returns the hosts that have URLs waiting. It seeks once for each, past the rest of its queue.
func (f *frontier) hosts() ([]string, error) {
	var hosts []string
	it := f.db.NewIterator(kv.Prefix([]byte(queueKind)))
	for ok := it.First(); ok; {
		host, _, _ := strings.Cut(string(it.Key()[len(queueKind):]), "/")
		hosts = append(hosts, host)
		ok = it.SeekGE(hostRange(queueKind, host).End)
	}
	return hosts, it.Close()
}

// census counts the keys of each kind.
type census struct{ seen, queued, pages int }

func (c census) String() string {
	return fmt.Sprintf("%d seen, %d queued, %d pages", c.seen, c.queued, c.pages)
}

// takeCensus looks inside a crawler's store while it runs, as any other process could.
func takeCensus(dir string) (c census, err error) {
	db, err := kv.Open(dir, &kv.Options{ReadOnly: true})
	if err != nil {
		return c, err
	}
	for kind, count := range map[string]*int{seenKind: &c.seen, queueKind: &c.queued, pageKind: &c.pages} {
		it := db.NewIterator(kv.Prefix([]byte(kind)))
		for it.Next() {
			*count++
		}
		err = errors.Join(err, it.Close())
	}
	return c, errors.Join(err, db.Close())
}
