// Command crawler shows a web crawler's storage: the URLs that it has seen lately, a queue
// for each host, and the pages. That is all in frontier.go. The web that it crawls is made
// up, so it fetches nothing from the network.
package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/siftkv/siftkv/kv"
)

const pagesPerHost = 500

var sites = []string{"blog.example", "news.example", "shop.example", "spam.example"}

func main() {
	dir, err := os.MkdirTemp("", "crawler-")
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(run(dir, os.Stdout), os.RemoveAll(dir)); err != nil {
		log.Fatal(err)
	}
}

func run(dir string, out io.Writer) (err error) {
	// A power cut can undo the last transactions, whose pages are then fetched again.
	db, err := kv.Open(dir, &kv.Options{NoSync: true})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	f := &frontier{db: db, revisitAfter: 24 * time.Hour}

	for _, step := range []struct {
		title string
		do    func() error
	}{
		{"seeded", func() error { return f.add(pageURL(sites[0], 0)) }},
		{"crawled", func() error { return crawl(f, fetch) }},
		{"seeded again", func() error { return f.add(pageURL(sites[0], 0)) }},
		{"dropped spam.example", func() error { return f.dropHost("spam.example") }},
	} {
		if err := step.do(); err != nil {
			return err
		}
		c, err := takeCensus(dir)
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintf(out, "%s: %v\n", step.title, c); err != nil {
			return err
		}
	}
	return nil
}

// fetcher returns a page and the links in it.
type fetcher func(*url.URL) (body []byte, links []*url.URL, err error)

// crawl runs a worker for each host that has URLs waiting, until none has.
func crawl(f *frontier, fetch fetcher) error {
	for {
		hosts, err := f.hosts()
		if err != nil || len(hosts) == 0 {
			return err
		}
		var workers sync.WaitGroup
		errs := make([]error, len(hosts))
		for i, host := range hosts {
			workers.Go(func() { errs[i] = crawlHost(f, host, fetch) })
		}
		workers.Wait()
		if err := errors.Join(errs...); err != nil {
			return err
		}
	}
}

func crawlHost(f *frontier, host string, fetch fetcher) error {
	for {
		t, err := f.next(host)
		if errors.Is(err, errQueueEmpty) {
			return nil
		}
		if err != nil {
			return err
		}
		body, links, err := fetch(t.url)
		if err != nil {
			return fmt.Errorf("fetch %v: %w", t.url, err)
		}
		if err := f.finish(t, body, links); err != nil {
			return err
		}
	}
}

func pageURL(host string, number int) *url.URL {
	return &url.URL{Scheme: "https", Host: host, Path: fmt.Sprint("/", number%pagesPerHost)}
}

// fetch makes a page up. It links to two more of its own host, and to one of every host.
func fetch(u *url.URL) (body []byte, links []*url.URL, err error) {
	number, err := strconv.Atoi(strings.TrimPrefix(u.Path, "/"))
	if err != nil {
		return nil, nil, err
	}
	links = []*url.URL{pageURL(u.Host, 2*number+1), pageURL(u.Host, 2*number+2)}
	for _, host := range sites {
		links = append(links, pageURL(host, 7*number))
	}
	return fmt.Appendf(nil, "<html>%v</html>", u), links, nil
}
