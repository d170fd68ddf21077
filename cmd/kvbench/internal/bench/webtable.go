package bench

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/kv"
)

const (
	// A cell's key is its row, this byte and its column. A crawler removes the
	// fragment from a URL, so no row contains it.
	rowEnd = '#'

	// Every crawl finds new links to a site's first page, so its row is in every
	// sorted run. Another page gets them from the crawl that fetches it and, on
	// average, from extraUpdates more.
	pagesPerSite   = 32
	extraUpdates   = 2
	linksPerUpdate = 2
	// A page is fetched again in one of this many updates.
	updatesPerFetch = 10

	cellKeyBytes  = 80 // about the length of a link's key
	linkTextBytes = 16
)

var (
	rowRule   = filterblock.DelimitedPrefix(rowEnd, 1)
	languages = []string{"de", "en", "es", "fr", "ja"}
)

// webtable describes a table of web pages, as in the Bigtable paper. Every cell
// is computed from the seed, so answers are checked without a copy of the table.
type webtable struct {
	*dataset // its Keys are the pages
	crawls   int64
}

type cell struct{ key, value []byte }

// appendURL appends a URL with its host name reversed. As with generatedKeys,
// page i has the number 2i, and odd numbers are absent. Site names are scattered,
// so that any stretch of pages spans the whole key range.
func appendURL(dst []byte, number int64) []byte {
	const scatter = 0x9e3779b1 // odd, so no two sites share a name
	site := uint32(number/(2*pagesPerSite)) * scatter
	return fmt.Appendf(dst, "com.site%08x.www/page%02d.html", site, number%(2*pagesPerSite))
}

func rowPrefix(number int64) []byte { return append(appendURL(nil, number), rowEnd) }

func contentsKey(number int64) []byte { return append(rowPrefix(number), "contents:"...) }

// anchorKey is the key of the cell for a link to a page from the URL with that number.
func anchorKey(page, from int64) []byte {
	return appendURL(append(rowPrefix(2*page), "anchor:"...), from)
}

// draw returns a pseudo-random number below n that depends only on the seed and the arguments.
func (w webtable) draw(n, page, crawl, purpose int64) int64 {
	var b [32]byte
	for i, x := range [...]int64{w.Seed, page, crawl, purpose} {
		binary.LittleEndian.PutUint64(b[8*i:], uint64(x))
	}
	return int64(xxhash.Sum64(b[:]) % uint64(n))
}

// The purposes of draw.
const (
	drawFetch = iota
	drawUpdate
	drawRefetch
	drawContents
	drawLanguage
	drawLink // and the numbers after it
)

// update returns the cells, if any, that a crawl writes in a page's row: a column
// for each inbound link that it has found, and the page itself if it was fetched.
func (w webtable) update(page, crawl int64) (cells []cell) {
	fetched := w.draw(w.crawls, page, 0, drawFetch) == crawl
	if !fetched && page%pagesPerSite != 0 && w.draw(w.crawls, page, crawl, drawUpdate) >= extraUpdates {
		return nil
	}
	for link := range int64(linksPerUpdate) {
		from := w.draw(w.Keys, page, crawl, drawLink+link)
		cells = append(cells, cell{anchorKey(page, 2*from), fmt.Appendf(nil, "link of crawl %d", crawl)})
	}
	if fetched || w.draw(updatesPerFetch, page, crawl, drawRefetch) == 0 {
		contents := w.value(w.draw(valueOffsets, page, crawl, drawContents))
		language := languages[w.draw(int64(len(languages)), page, 0, drawLanguage)]
		cells = append(cells,
			cell{contentsKey(2 * page), contents},
			cell{append(rowPrefix(2*page), "language:"...), []byte(language)})
	}
	return cells
}

// row returns the newest version of each of a page's cells, in order.
func (w webtable) row(page int64) (cells []cell) {
	for crawl := w.crawls - 1; crawl >= 0; crawl-- {
		cells = append(cells, w.update(page, crawl)...)
	}
	slices.SortStableFunc(cells, func(a, b cell) int { return bytes.Compare(a.key, b.key) })
	return slices.CompactFunc(cells, func(a, b cell) bool { return bytes.Equal(a.key, b.key) })
}

// crawlBytes estimates the keys and values that one crawl writes.
func (w webtable) crawlBytes() int64 {
	updates := w.Keys/pagesPerSite + w.Keys*min(1+extraUpdates, w.crawls)/w.crawls
	fetches := w.Keys/w.crawls + updates/updatesPerFetch
	return updates*linksPerUpdate*(cellKeyBytes+linkTextBytes) + fetches*(w.ValueSize+cellKeyBytes)
}

// build runs the crawls against a new store in dir, and flushes after each.
func (w webtable) build(ctx context.Context, dir string, compaction kv.Compaction, p *progress) (err error) {
	// A batch is at most half a memtable, so that flushes happen only where they are asked for.
	maxBatch := min(2*w.crawlBytes()+64<<10, 32<<20)
	db, err := kv.Open(dir, &kv.Options{
		Filter: newPolicy(w.Filter, w.BitsPerKey), Prefix: rowRule, Compaction: compaction,
		MemtableSize: 2 * maxBatch, NoSync: true,
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()

	var batch kv.Batch
	var batchBytes int64
	for crawl := range w.crawls {
		for page := range w.Keys {
			for _, c := range w.update(page, crawl) {
				batch.Put(c.key, c.value)
				batchBytes += int64(len(c.key) + len(c.value))
			}
			if batchBytes < maxBatch && page < w.Keys-1 {
				continue
			}
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			p.show("Crawling", crawl*w.Keys+page, w.crawls*w.Keys)
			if err := writeAndCompact(db, &batch); err != nil {
				return err
			}
			batch.Reset()
			batchBytes = 0
		}
	}
	return nil
}
