package browser_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
)

const path = ".visit .badge" // the outcome of a lookup in the memtable, and in each table

func TestPlayground(t *testing.T) {
	address := startPlayground(t)
	ctx := startBrowser(t)
	must(t, chromedp.Do(ctx, chromedp.Navigate(address)))
	for _, width := range []int64{1280, 360} {
		t.Run(fmt.Sprint(width), func(t *testing.T) {
			p := &tab{T: t, ctx: ctx, width: width}
			must(t, chromedp.Do(ctx, chromedp.EmulateViewport(width, 800)))
			for _, tour := range []func(*tab){lookUp, putAndDelete, changeSettings, typeOddText} {
				p.press("Start again")
				p.has(3, ".table")
				tour(p)
			}
		})
	}
}

func lookUp(p *tab) {
	p.press("otter-1")
	p.shows("#result", "otter-1 has the value cage 15")
	p.shows("#cost", "Blocks read:\u00a01 · Reads saved:\u00a02")
	p.shows(path, "not here|ruled out|ruled out|found")
	p.has(2, ".skipped:has(circle.zero)")

	p.fill("key", "unicorn")
	p.load("Enter", chromedp.KeyEvent("\r"))
	p.shows("#result", "unicorn is not in the store")
	p.shows(path, "not here|ruled out|ruled out|ruled out")

	p.press("Find a false positive")
	p.shows("#result", "is not in the store")
	p.shows(path, "false positive")
	p.has(1, ".wasted:has(circle.one):not(:has(circle.zero))")
}

func putAndDelete(p *tab) {
	p.fill("key", "otter-1")
	p.fill("value", "the river")
	p.press("Put")
	p.shows("#memtable", "otter-1 the river")
	p.press("Look up")
	p.shows(path, "found|not reached|not reached|not reached")

	p.press("Delete")
	p.shows("#memtable", "otter-1 tombstone")
	p.has(2, ".obsolete")
	p.press("Flush")
	p.shows("#memtable", "0 entries")
	p.has(4, ".table")
	must(p.T, chromedp.Do(p.ctx, chromedp.Click(chromedp.CSS(".table summary"))))
	p.load("tombstone", chromedp.Click(chromedp.CSS(`.table button[value="otter-1"]`)))
	p.shows(path, "not here|tombstone|not reached")

	p.press("Compact")
	p.has(1, ".table")
	p.has(0, `button[value="otter-1"]`)
}

func changeSettings(p *tab) {
	p.choose("bits", "0")
	p.press("Apply")
	p.fill("key", "unicorn")
	p.press("Look up")
	p.shows(path, "unnecessary read|unnecessary read|unnecessary read")
	p.press("Find a false positive")
	p.shows("#result", "table is using a filter")

	p.choose("bits", "2")
	p.choose("compaction", "leveled")
	p.press("Apply")
	p.shows("#result", "compacted by itself")
	p.has(1, ".table")
	p.has(2, ".lines svg") // 550 keys of 2 bits, in lines of 512

	p.press("Add 150 keys")
	p.shows("#memtable", "153 entries")
	p.choose("bits", "20")
	p.press("Apply")
	p.press("Compact")
	p.has(27, ".lines svg") // 703 keys of 20 bits
}

func typeOddText(p *tab) {
	p.press("Put")
	p.shows("#result", "a key first")
	for _, text := range []string{`"><img src=x>&amp;`, "  two  spaces", strings.Repeat("W", 40)} {
		p.fill("key", text)
		p.fill("value", text)
		p.press("Put")
		p.press("Look up")
		p.shows("#result code", text+"|"+text)
		p.shows("#memtable code", text+"|"+text)
		p.has(0, "img")
	}
}
