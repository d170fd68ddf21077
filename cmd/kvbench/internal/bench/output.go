package bench

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/siftkv/siftkv/cmd/kvbench/internal/page"
)

// result is what a command found. Its exported fields are the JSON.
type result interface {
	screen() string
	page() *page.Page
}

// output is where a result goes.
type output struct {
	json bool
	html string
}

// checkPage refuses a page that could not be written, or that is in the store's directory.
func (o output) checkPage(store string) error {
	if o.html == "" {
		return nil
	}
	pageDir, _ := os.Stat(page.Dir(o.html))
	if storeDir, err := os.Stat(store); err == nil && os.SameFile(pageDir, storeDir) {
		return usagef("--html names a file inside the store, which --db leaves unchanged; name another place")
	}
	if err := page.Check(o.html); err != nil {
		return fmt.Errorf("--html: %w", err)
	}
	return nil
}

// publish writes the page first, because printing to a closed pipe kills the
// process. It prints the result even if the page could not be written.
func (o output) publish(r result, stdout io.Writer) error {
	var pageErr, err error
	if o.html != "" {
		if err := r.page().Write(o.html); err != nil {
			pageErr = fmt.Errorf("--html: %w", err)
		}
	}
	if o.json {
		err = writeJSON(stdout, r)
	} else {
		_, err = io.WriteString(stdout, r.screen())
	}
	return errors.Join(pageErr, err)
}

func writeJSON(w io.Writer, v any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(v)
}
