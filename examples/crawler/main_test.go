package main

import (
	"errors"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/siftkv/siftkv/kv"
)

var allPages = len(sites) * pagesPerHost

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// seeded returns a frontier that has the first page in its queue.
func seeded(t *testing.T, dir string) *frontier {
	db, err := kv.Open(dir, &kv.Options{NoSync: true, MemtableSize: 64 << 10})
	must(t, err)
	f := &frontier{db: db, revisitAfter: time.Hour}
	must(t, f.add(pageURL(sites[0], 0)))
	return f
}

func wantCensus(t *testing.T, dir string, want census) {
	t.Helper()
	if got, err := takeCensus(dir); got != want || err != nil {
		t.Errorf("got %v (%v), want %v", got, err, want)
	}
}

func TestOutput(t *testing.T) {
	var out strings.Builder
	must(t, run(t.TempDir(), &out))
	page, err := os.ReadFile("../../docs/recipes.md")
	must(t, err)
	if !strings.Contains(string(page), "```\n"+out.String()+"```") {
		t.Errorf("docs/recipes.md does not show the output:\n%s", &out)
	}
}

func TestEachPageIsFetchedOnceAcrossARestart(t *testing.T) {
	dir, errStopped := t.TempDir(), errors.New("stopped")
	var fetched sync.Map
	var fetches atomic.Int64
	fetchUpTo := func(limit int) fetcher {
		fetches.Store(0)
		return func(u *url.URL) ([]byte, []*url.URL, error) {
			n := fetches.Add(1)
			if n > int64(limit) {
				return nil, nil, errStopped
			}
			if _, again := fetched.Swap(u.String(), true); again {
				t.Errorf("%v was fetched twice", u)
			}
			// The other workers go on writing during this look inside.
			if n%100 == 0 {
				if c, err := takeCensus(dir); err != nil || c.seen != c.queued+c.pages {
					t.Errorf("want each seen URL queued or stored: %v (%v)", c, err)
				}
			}
			return fetch(u)
		}
	}
	f := seeded(t, dir)
	if err := crawl(f, fetchUpTo(allPages/2)); !errors.Is(err, errStopped) {
		t.Errorf("got %v, want the crawl stopped", err)
	}
	must(t, f.db.Close())

	f = seeded(t, dir)
	must(t, crawl(f, fetchUpTo(allPages/2)))
	wantCensus(t, dir, census{seen: allPages, pages: allPages})
	must(t, f.db.Close())
}

func TestPagesBecomeDueAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		f := seeded(t, dir)
		must(t, crawl(f, fetch))
		time.Sleep(f.revisitAfter)
		wantCensus(t, dir, census{pages: allPages})
		must(t, f.add(pageURL(sites[0], 0)))
		must(t, crawl(f, fetch))
		wantCensus(t, dir, census{seen: allPages, pages: allPages})
		must(t, f.db.Close())
	})
}

func TestDroppingAHostDuringItsFetch(t *testing.T) {
	dir := t.TempDir()
	f := seeded(t, dir)
	must(t, f.add(pageURL(sites[0]+".org", 0)))
	inFlight, err := f.next(sites[0])
	must(t, err)
	must(t, f.dropHost(sites[0]))
	body, links, err := fetch(inFlight.url)
	must(t, err)
	must(t, f.finish(inFlight, body, links))
	wantCensus(t, dir, census{seen: 1, queued: 1}) // the host with the longer name
	must(t, f.db.Close())
}
