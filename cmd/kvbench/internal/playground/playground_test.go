package playground

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/siftkv/siftkv/kv"
)

// student uses the handler as the page's form does.
type student struct {
	*testing.T
	session *session
}

func newStudent(t *testing.T) student {
	s, err := newSession()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.close(); err != nil {
			t.Error(err)
		}
	})
	return student{t, s}
}

func request(method string, form url.Values) *http.Request {
	r := httptest.NewRequest(method, "http://127.0.0.1:8000/", strings.NewReader(form.Encode()))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return r
}

func (s student) send(r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	newHandler(s.session).ServeHTTP(w, r)
	return w
}

// try presses a button, with fields given as "name=value", and returns the page.
func (s student) try(button string, fields ...string) *page {
	s.Helper()
	form := url.Values{"action": {button}}
	for _, field := range fields {
		name, value, _ := strings.Cut(field, "=")
		form.Set(name, value)
	}
	if w := s.send(request(http.MethodPost, form)); w.Code != http.StatusSeeOther {
		s.Fatalf("%v: status %d: %s", form, w.Code, w.Body)
	}
	p, err := s.session.page()
	if err != nil {
		s.Fatal(err)
	}
	return p
}

// press is try for an action that must succeed.
func (s student) press(button string, fields ...string) *page {
	s.Helper()
	p := s.try(button, fields...)
	if p.Err != nil {
		s.Fatalf("%s %q: %v", button, fields, p.Err)
	}
	return p
}

func (s student) wantPath(p *page, want ...string) {
	s.Helper()
	got := []string{p.Memtable.Visit.Outcome}
	for _, table := range p.Tables {
		got = append(got, table.Visit.Outcome)
	}
	if !slices.Equal(got, want) {
		s.Errorf("the lookup of %q went %q, want %q", p.Key, got, want)
	}
}

// shownValues returns the keys and values that a page shows as current.
func shownValues(p *page) map[string]string {
	values := map[string]string{}
	for _, c := range append(p.Tables, p.Memtable) {
		for _, e := range c.Entries {
			if !e.Obsolete && !e.Tombstone {
				values[e.Key] = e.Value
			}
		}
	}
	return values
}

func TestLookupsThatThePageSuggests(t *testing.T) {
	s := newStudent(t)
	s.wantPath(s.press("get", "key=otter-1"), "not here", "ruled out", "ruled out", "found")
	s.wantPath(s.press("get", "key=unicorn"), "not here", "ruled out", "ruled out", "ruled out")
	s.wantPath(s.press("get", "key=zzz"), "not here", "out of range", "out of range", "out of range")
}

func TestTombstoneFromDeleteToCompaction(t *testing.T) {
	s := newStudent(t)
	s.press("delete", "key=otter-1")
	s.wantPath(s.press("get", "key=otter-1"), "tombstone", "not reached", "not reached", "not reached")
	s.press("flush")
	s.wantPath(s.press("get", "key=otter-1"), "not here", "tombstone", "not reached", "not reached", "not reached")
	if p := s.press("compact"); !strings.Contains(fmt.Sprint(p.Notes), "dropped 2 ") || !p.Tables[0].IsNew {
		t.Errorf("after compaction: %q", p.Notes)
	}
	s.wantPath(s.press("get", "key=otter-1"), "not here", "ruled out")
}

func TestEachHuntFindsAnotherFalsePositive(t *testing.T) {
	s := newStudent(t)
	for _, bits := range bitsChoices[1:] {
		table := s.press("compact", fmt.Sprint("bits=", bits), "compaction=tiered").Tables[0]
		if got := math.Round(float64(len(table.Picture.bits)) / float64(len(table.Entries))); math.Abs(got-float64(bits)) > 1 {
			t.Errorf("asked for %d bits per key, and got %v", bits, got)
		}
		first := s.press("hunt")
		s.wantPath(first, "not here", "false positive")
		if second := s.press("hunt"); second.Key == first.Key || second.Lookup.Found || second.Lookup.BlockReads != 1 {
			t.Errorf("%d bits: after %q, found %q: %+v", bits, first.Key, second.Key, second.Lookup)
		}
	}
}

func TestWithoutFiltersThereIsNoFalsePositive(t *testing.T) {
	s := newStudent(t)
	s.press("settings", "bits=0", "compaction=tiered")
	s.wantPath(s.press("get", "key=unicorn"), "not here", "unnecessary read", "unnecessary read", "unnecessary read")
	if p := s.try("hunt"); p.Err == nil {
		t.Errorf("found the false positive %q", p.Key)
	}
}

func TestThePageSaysWhenTheStoreCompactsByItself(t *testing.T) {
	s := newStudent(t)
	s.press("add")
	p := s.press("flush")
	if len(p.Tables) != 1 || !strings.Contains(fmt.Sprint(p.Notes), "merged tables by itself") {
		t.Errorf("a fourth table under tiered compaction left %d: %q", len(p.Tables), p.Notes)
	}
	s.press("reset")
	p = s.press("settings", "bits=10", "compaction=leveled")
	if p.Tables[0].Level == 0 || !strings.Contains(fmt.Sprint(p.Notes), "compacted by itself") {
		t.Errorf("leveled compaction left a table on level %d: %q", p.Tables[0].Level, p.Notes)
	}
}

func TestThePageAgreesWithTheStore(t *testing.T) {
	s := newStudent(t)
	random := rand.New(rand.NewPCG(1, 2))
	buttons := []string{"put", "put", "put", "delete", "delete", "flush", "flush", "flush", "settings", "add", "compact"}
	for i := range 80 {
		key := fmt.Sprintf("otter-%d", random.IntN(8))
		s.press(buttons[random.IntN(len(buttons))], "key="+key, fmt.Sprint("value=", i),
			fmt.Sprint("bits=", bitsChoices[random.IntN(len(bitsChoices))]), fmt.Sprint("compaction=", compactionChoices[random.IntN(2)]))
		p := s.press("get", "key="+key)

		shown := shownValues(p)
		if value, found := shown[key]; found != p.Lookup.Found || value != p.Lookup.Value {
			t.Fatalf("step %d: the page shows %q for %q, but the lookup gives %+v", i, value, key, p.Lookup)
		}
		if tables := s.session.db.Stats().Tables; int(tables) != len(p.Tables) {
			t.Fatalf("step %d: the page shows %d of %d tables", i, len(p.Tables), tables)
		}
		var visited, drawn []string
		for _, step := range p.Lookup.Steps {
			if !step.Memtable {
				visited = append(visited, step.File)
			}
		}
		for _, table := range p.Tables {
			if table.Visit != notReached {
				drawn = append(drawn, table.Name)
			}
			hasZero := table.Picture != nil && slices.ContainsFunc(table.Picture.Probes, func(p probe) bool { return !p.IsSet })
			if hasZero != (table.Visit == tableVisits[kv.RuledOut]) {
				t.Fatalf("step %d: %s is %q, but its bits are %+v", i, table.Name, table.Visit.Outcome, table.Picture)
			}
		}
		if !slices.Equal(visited, drawn) {
			t.Fatalf("step %d: the lookup visited %q, but the page shows %q", i, visited, drawn)
		}
	}
}

func TestAFullStoreRefusesPutsAndCanBeEmptied(t *testing.T) {
	s := newStudent(t)
	for range maxEntries / samplesPerTable {
		s.try("add")
	}
	for i := range samplesPerTable {
		s.try("put", fmt.Sprint("key=", i))
	}
	if p := s.try("put", "key=more"); p.Err == nil || len(shownValues(p)) != maxEntries {
		t.Fatalf("with %d keys, a put gave %v", len(shownValues(p)), p.Err)
	}
	s.press("delete", "key=otter-1")
	s.press("compact")
	s.press("put", "key=more")
}

func TestBadInputIsExplainedAndChangesNothing(t *testing.T) {
	s := newStudent(t)
	start := s.press("reset")
	long := strings.Repeat("é", maxTextLength+1)
	for _, form := range [][]string{
		{"get", "key="}, {"put", "key="}, {"delete", "key="},
		{"put", "key=" + long}, {"put", "key=a", "value=" + long}, {"put", "key=a\nb"}, {"put", "key=\xff"},
		{"settings", "bits=1000", "compaction=tiered"}, {"settings", "bits=NaN", "compaction=tiered"}, {"settings", "bits=10"},
	} {
		p := s.try(form[0], form[1:]...)
		if p.Err == nil || p.settings != start.settings || !slices.Equal(p.Memtable.Entries, start.Memtable.Entries) {
			t.Errorf("%q gave %v, with settings %v and memtable %v", form, p.Err, p.settings, p.Memtable.Entries)
		}
	}
	for _, form := range []url.Values{{"action": {"dance"}}, {"action": {"flush"}, "key": {strings.Repeat("k", maxRequestBytes)}}} {
		if w := s.send(request(http.MethodPost, form)); w.Code != http.StatusBadRequest {
			t.Errorf("%s: status %d", form["action"], w.Code)
		}
	}
}

func TestOnlyItsOwnPageIsAnswered(t *testing.T) {
	s := newStudent(t)
	for _, c := range []struct {
		host, header, value string
		allowed             bool
	}{
		{"127.0.0.1:8000", "Sec-Fetch-Site", "none", true},
		{"127.0.0.1:8000", "Sec-Fetch-Site", "same-origin", true},
		{"localhost:9000", "Origin", "http://localhost:9000", true},
		{"127.0.0.1:8000", "Sec-Fetch-Site", "cross-site", false},
		{"127.0.0.1:8000", "Sec-Fetch-Site", "same-site", false},
		{"127.0.0.1:8000", "Origin", "http://127.0.0.1:8001", false},
		{"other.test:8000", "Sec-Fetch-Site", "same-origin", false},
		{"localhost.other.test", "Sec-Fetch-Site", "same-origin", false},
	} {
		for _, method := range []string{http.MethodGet, http.MethodPost} {
			s.press("reset")
			r := request(method, url.Values{"action": {"flush"}})
			r.Host = c.host
			r.Header.Set(c.header, c.value)
			w := s.send(r)
			flushed := s.session.db.Stats().MemtableBytes == 0
			if (w.Code < 400) != c.allowed || flushed != (c.allowed && method == http.MethodPost) {
				t.Errorf("%s %+v: status %d, flushed %v", method, c, w.Code, flushed)
			}
		}
	}
}

func TestKeysAndValuesStayText(t *testing.T) {
	s := newStudent(t)
	const markup = `"><marquee>`
	for _, button := range []string{"put", "get", "compact", "get", "delete"} {
		s.press(button, "key="+markup, "value="+markup)
		html := s.send(request(http.MethodGet, nil)).Body.String()
		if strings.Contains(html, "<marquee") || !strings.Contains(html, "&lt;marquee&gt;") {
			t.Errorf("after %s, the key is not on the page as text", button)
		}
	}
}

func TestThePageSaysWhenTheStoreFlushesByItself(t *testing.T) {
	s := newStudent(t)
	wide := strings.Repeat("\U0001F9A6", maxTextLength)
	for range maxEntries / 2 {
		p := s.press("put", "key="+wide, "value="+wide)
		flushed := len(p.Memtable.Entries) == 0
		if said := strings.Contains(fmt.Sprint(p.Notes), "flushed the memtable by itself"); said != flushed {
			t.Fatalf("the memtable has %d entries, and the page says %q", len(p.Memtable.Entries), p.Notes)
		}
		if flushed {
			return
		}
	}
	t.Error("the store never flushed")
}
